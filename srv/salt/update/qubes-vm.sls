# Upgrades every package of a template or standalone:
#   qubesctl --skip-dom0 --templates state.sls update.qubes-vm

{% if grains['os_family'] == 'RedHat' %}
# Early Fedora templates of R4.2 look for the proxy on ::1, where it does not listen.
updates-proxy:
  file.replace:
    - name: /etc/qubes-rpc/qubes.UpdatesProxy
    - pattern: 'STDIO TCP:localhost:8082'
    - repl: 'STDIO TCP4:127.0.0.1:8082'
    - backup: False
    - ignore_if_missing: True
    - require_in:
      - pkg: update
{% endif %}

update:
  pkg.uptodate:
    - refresh: True
{% if grains['os_family'] == 'Debian' %}
    - dist_upgrade: True
{% elif grains['os_family'] == 'RedHat' and not salt['file.file_exists']('/usr/bin/dnf5') %}
    # dnf 4 takes a delta apart before its signature is checked. dnf 5 has no deltas.
    - setopt:
      - deltarpm=0
{% endif %}

# Runs after a failed upgrade too, so that dom0 knows that updates are still pending.
# Stateful and silent, so that it does not count as a change.
notify-updates:
  cmd.run:
    - name: /usr/lib/qubes/upgrades-status-notify >&2
    - stateful: True
    - order: last
