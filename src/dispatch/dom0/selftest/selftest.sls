{# The states of `qubesctl selftest`. A part that changes nothing counts as not tried. #}
{% set part = pillar.part %}

{% if part == 'answer' %}
runs as root:
  cmd.run: [name: 'test "$(id -u)" = 0']

{% elif part == 'selinux' %}
is enforcing:
  cmd.run: [name: 'true', onlyif: 'test "$(getenforce)" = Enforcing']

{% elif part == 'labels' %}
{% set new = ['/etc/qubesctl-selftest', '/usr/local/bin/qubesctl-selftest', '/root/.ssh/qubesctl-selftest'] %}
new files:
  file.managed: [names: {{ new | json }}, contents: test, makedirs: true]
have the labels of the policy:
  cmd.run: [name: matchpathcon -V {{ new | join(' ') }} /root/.ssh >&2]

{% elif part == 'stream' %}
{% set answer = salt['cmd.shell']('head -c 4000000 /dev/zero | tr -c x x') %}
a large answer arrives whole:
  test.{{ 'succeed' if answer == 'x' * 4000000 else 'fail' }}_without_changes: []
/var/tmp/qubesctl-selftest:
  file.managed: [source: 'salt://large']
a large file arrives whole:
  cmd.run: [name: 'sha256sum </var/tmp/qubesctl-selftest | grep -q ^DIGEST']

{% elif part == 'boot' %}
the boot is over:
  cmd.run:
    - name: 'state=$(systemctl is-system-running); echo "systemd says: $state" >&2; echo "$state" | grep -qxE "running|degraded"'
    - onlyif: test -d /run/systemd/system

{% elif part == 'packages' %}
the package lists are fetched:
  module.run: [name: pkg.refresh_db]

{% elif part == 'torn' %}
/etc/qubesctl-selftest:
  file.managed: [contents: torn]
fails on purpose:
  test.fail_without_changes: []

{% elif part == 'mended' %}
the file of the failed run is gone:
  cmd.run: [name: test ! -e /etc/qubesctl-selftest]
{% endif %}
