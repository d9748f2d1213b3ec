# This call applies the drop-ins in /srv/salt/_tops. Switch one on with
# `qubesctl top.enable NAME`; put your own entries in /srv/user_salt/top.sls.
{{ salt.top.get_top('salt://_tops', opts, saltenv=None) | yaml }}
