# Makes the directories for your own states, pillar and formulas:
#
#   qubesctl state.sls qubes.user-dirs
#
# What you put in them is never changed.

{% for directory in ['user_salt', 'user_pillar', 'user_formulas'] %}
directory_srv_{{ directory }}:
  file.directory:
    - name: /srv/{{ directory }}
    - user: root
    - group: root
    - mode: '0750'
{% endfor %}

{% for directory in ['user_salt', 'user_pillar'] %}
/srv/{{ directory }}/top.sls:
  file.managed:
    - source: salt://qubes/files/{{ directory }}.example
    - replace: False
    - user: root
    - group: root
    - mode: '0640'
    - require:
      - file: directory_srv_{{ directory }}
{% endfor %}

# The link that `top.enable qubes.user-dirs` makes. Salt needs an enabled top in
# `base` to keep the Qubes modules loaded, so with it the tree also runs there.
user-dirs-top-enabled:
  file.symlink:
    - name: /srv/salt/_tops/base/qubes.user-dirs.top
    - target: /srv/salt/qubes/user-dirs.top
    - makedirs: True
