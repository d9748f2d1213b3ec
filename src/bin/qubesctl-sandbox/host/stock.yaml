# The host that every description starts from: much like a fresh installation.
properties:
  clockvm: sys-net
  default_dispvm: default-dvm
  default_netvm: sys-firewall
  default_template: fedora-38
  management_dispvm: default-mgmt-dvm
  updatevm: sys-firewall
qubes:
  fedora-38: {class: TemplateVM}
  debian-12: {class: TemplateVM}
  sys-net:
    template: fedora-38
    properties: {autostart: true, maxmem: 0, netvm: null, provides_network: true, virt_mode: hvm}
    features: {service.clocksync: 1}
  sys-firewall:
    template: fedora-38
    label: green
    properties: {autostart: true, memory: 500, netvm: sys-net, provides_network: true}
  default-dvm:
    template: fedora-38
    properties: {template_for_dispvms: true}
    features: {appmenus-dispvm: 1}
  default-mgmt-dvm:
    template: fedora-38
    label: black
    properties: {include_in_backups: false, netvm: null, template_for_dispvms: true}
    features: {internal: 1}
  work: {template: fedora-38, label: blue}
  personal: {template: fedora-38, label: yellow}
  vault:
    template: debian-12
    label: black
    properties: {netvm: null}
