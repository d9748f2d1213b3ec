# Upgrades every package of a template or standalone:
#   qubesctl --skip-dom0 --templates state.sls update.qubes-vm

update:
  pkg.uptodate:
    - refresh: True
    # What qubes-vm-update does around an upgrade; see docs/updater.md.
    - qubes_repairs: True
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
