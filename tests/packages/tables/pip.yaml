python: true
setup: |
  mkdir /opt/wheels; cd /opt/wheels
  for wheel in small-1.0 small-2.0 other-1.0; do
    mkdir $wheel.dist-info; : >$wheel.dist-info/RECORD
    printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n' ${wheel/-/ } >$wheel.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$wheel.dist-info/WHEEL
    python3 -m zipfile -c $wheel-py3-none-any.whl $wheel.dist-info
  done
  printf '[global]\nno-index = true\nfind-links = /opt/wheels\nno-cache-dir = true\n' >/etc/pip.conf
  echo other >/srv/salt/requirements.txt
  # An environment that borrows the system's pip starts quickly, since that one is compiled.
  python3 -m venv --without-pip /opt/borrowed; ln -s /usr/lib/python3/dist-packages/pip /opt/borrowed/lib/python3*/site-packages/
look: find /opt/{borrowed,made}/lib -name '[so]*.dist-info' ! -name 'setuptools*' -printf '%H %f\n' 2>/dev/null | sort

cases:
  install:
    sls: |
      version: {pip.installed: [name: small==1.0, bin_env: /opt/borrowed]}
      environment: {virtualenv.managed: [name: /opt/made]}
      fails-environment: {virtualenv.managed: [name: /proc/none]}
    says:
      fails-environment: Failed to create virtualenv
    calls:
      - pip.list small bin_env=/opt/borrowed
    ours:
      - why: Salt looks for Python's version on the wrong stream.
        first environment: [true, {new: Python 3}]

  remove:
    sls: |
      removed: {pip.removed: [name: small, bin_env: /opt/borrowed]}
      fails-unknown: {pip.installed: [name: unknown, bin_env: /opt/borrowed]}
      fails-no-pip: {pip.removed: [name: small, bin_env: /opt/none]}
    says:
      fails-unknown: No matching distribution found for unknown
      fails-no-pip: /opt/none
    ours:
      - why: An earlier state may be about to bring that pip.
        dry fails-no-pip: [null, {}]

  options:
    before: /opt/borrowed/bin/python -m pip -q install other
    sls: |
      target: {pip.installed: [name: small==1.0, bin_env: /opt/borrowed, target: /opt/apart]}
      listed: {pip.removed: [requirements: "salt://requirements.txt", bin_env: /opt/borrowed]}
    look: ls /opt/apart
    ours:
      - why: Salt looks for the package in the environment, and not in the target.
        first target: [true, {small==1.0: Installed}]
      - why: Salt looks only for a package with the state's name.
        dry listed: [null, {}]
        first listed: [true, {other: Removed}]
