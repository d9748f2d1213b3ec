_defaults:
  needs: [pip3, virtualenv]
  files:
    salt/requirements.txt: "other\n"
    home/.config/pip/pip.conf: |
      [global]
      no-index = true
      find-links = @ROOT@/wheels
      no-cache-dir = true
  # The environment borrows the system's pip, which is compiled and so starts quickly.
  setup: |
    mkdir ../wheels; cd ../wheels
    for wheel in small-1.0 small-2.0 other-1.0; do
      mkdir $wheel.dist-info; : >$wheel.dist-info/RECORD
      printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n' ${wheel%-*} ${wheel#*-} >$wheel.dist-info/METADATA
      printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$wheel.dist-info/WHEEL
      python3 -m zipfile -c $wheel-py3-none-any.whl $wheel.dist-info
    done
    python3 -m venv --without-pip ../env; ln -s /usr/lib/python3/dist-packages/pip ../env/lib/python3*/site-packages/

upgrade:
  # Salt upgrades the package, and reports no change.
  ignore: [small==2.0]
  says: small==2.0
  sls: |
    small: {pip.installed: [bin_env: "@ROOT@/env", upgrade: true]}
  run:
    - $ ../env/bin/python -m pip -q install small==1.0
    - state.sls case
    - $ ls ../env/lib/python3*/site-packages | grep small >installed

requirements-in-an-environment:
  sls: |
    "@ROOT@/env": {virtualenv.managed: [requirements: "salt://requirements.txt"]}
  run:
    - state.sls case
    - state.sls case
