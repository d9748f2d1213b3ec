# Upgrades every package of dom0, through qubes-dom0-update:
#   qubesctl state.sls update.qubes-dom0

update:
  pkg.uptodate:
    - refresh: True
