tpl-home:
  qvm.clone: [source: debian-12]

{% for name, prefs in {
  'sys-vpn': [{'provides_network': true}],
  'dvm-web': [{'template_for_dispvms': true}],
  'keys':    [{'netvm': 'none'}],
  'mail':    [{'default_dispvm': 'dvm-web'}],
}.items() %}
{{ name }}:
  qvm.vm:
    - present: [template: tpl-home, label: orange]
    - prefs: {{ prefs | json }}
{% endfor %}

/etc/qubes/policy.d/30-keys.policy:
  file.managed: [contents: demo.Key * mail keys allow]

# mail goes through the VPN only once that qube is set up.
set-up-vpn:
  salt.state: [tgt: sys-vpn, sls: vpn]
use-vpn:
  qvm.prefs: [name: mail, netvm: sys-vpn, require: [salt: set-up-vpn]]
