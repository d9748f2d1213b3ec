# Where the drop-ins are, for formulas that ask. qubesctl takes these from /etc/salt/minion.d.
salt-modules:
  topd:
    topd_dir_name: _tops
    topd_base_pillar: /srv/pillar
    topd_base_state: /srv/salt
