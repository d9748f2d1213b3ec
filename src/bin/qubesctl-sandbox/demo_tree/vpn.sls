/rw/vpn.conf:
  file.managed: [contents: remote vpn.example.org]
