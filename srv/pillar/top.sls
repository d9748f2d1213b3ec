# This call applies the drop-ins in /srv/pillar/_tops. Switch one on with
# `qubesctl top.enable NAME pillar=True`; put your own entries in /srv/user_pillar/top.sls.
{{ salt.top.get_top('salt://_tops', opts, pillar=True, saltenv=None) | yaml }}
