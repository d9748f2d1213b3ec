calc-net:
  run:
    - network.calc_net 10.137.4.77 255.255.254.0
    - network.calc_net 10.137.4.77 20
    - network.calc_net 10.137.4.77/0
    - network.calc_net 10.137.4.77
    - network.calc_net fd09:24ef::a89:7/64
    - network.calc_net 10.137.4.77 255.0.255.0
    - network.calc_net 10.137.4.77/33
    - network.calc_net mail
ip-in-subnet:
  run:
    - network.ip_in_subnet 10.137.4.77 10.137.0.0/16
    - network.ip_in_subnet 10.138.4.77 10.137.0.0/16
    - network.ip_in_subnet 10.137.4.77 10.137.0.1/16
    - network.ip_in_subnet 10.137.4.77 fd09::/16
    - network.ip_in_subnet mail 10.137.0.0/16
arithmetic:
  run:
    - network.convert_cidr 172.31.4.0/22
    - network.convert_cidr fd09:24ef::a89:7/64
    - network.is_private 10.137.0.9
    - network.is_private 100.64.0.1
    - network.is_private fd09::1
    - network.is_private 2a01::1
    - network.is_loopback 127.9.0.1
    - network.reverse_ip 172.17.0.4
    - network.reverse_ip fd09::a1
    - network.iphexval 10.0.0.255
    - network.is_private mail
the-loopback-interface:
  run:
    - network.interface lo
    - network.interface_ip lo
    - network.hw_addr lo
    - network.ip_addrs lo
    - network.ip_addrs 'l*' include_loopback=True
    - network.ip_addrs include_loopback=True cidr=127.0.0.0/8
    - network.ip_addrs lo include_loopback=True type=public
    - network.ip_networks lo include_loopback=True verbose=True
    - network.subnets lo
    - network.in_subnet 127.0.0.0/8
    - network.ifacestartswith 127.0
    - network.get_route 127.0.0.1
    - network.routes inet7
    - grains.get server_id
an-interface-that-is-not-there:
  run: network.interface_ip nosuch0
  differs: Salt returns its complaint as the address.
  ours:
    /0: {exit: 1, error: true}
  says: Interface "nosuch0" not in available interfaces
filters-that-choose:
  run: slsutil.renderer salt://case.sls default_renderer=jinja
  sls: |
    {% set all = ['FE80::1%eth0', '192.168.0.1', 'mail', '8.8.8.8/255.0.0.0', '::1', '224.0.0.1', '2a01::1/64', '10.0.0.1/33', '240.0.0.1', '0.0.0.0', '10.1.1.1/0.0.0.255'] %}
    {{ all | ipaddr }} {{ all | ipv4 }} {{ all | ipv6 }} {{ 'mail' | ipaddr }} {{ '::0001' | ipaddr }} {{ '::1' | ipv4 }} {{ [] | ipaddr }} {{ none | ipaddr }}
    {% for kind in ['private', 'public', 'lo', 'll', 'multicast', 'reserved', 'unspecified', 'private, loopback', 'other'] %}
    {{ all | ipaddr(kind) }} {{ all | map('is_ip', kind) | list }}
    {% endfor %}
    {{ '10.0.0.1' | is_ipv4(options='private') }} {{ 'fec0::1' | is_ipv6('sl') }}
    {{ ['10.0.0.1', '10.1.0.1', 'fd09::1'] | filter_by_networks(['10.0.0.0/16', 'fd09::/16']) }} {{ {'eth0': ['10.0.0.1', '10.1.0.1']} | filter_by_networks(['10.1.0.0/24']) }} {{ ['x'] | filter_by_networks(none) }}
filters-that-compute:
  run: slsutil.renderer salt://case.sls default_renderer=jinja
  sls: |
    {{ '192.168.0.1' | ip_host }} {{ ['fd09::1', '10.0.0.5/24', 'x'] | ip_host }} {{ 'x' | ip_host }} {{ ['fd09::1', '10.0.0.5/24'] | ip_host(version=6) }}
    {{ '10.0.0.5/30' | network_hosts }} {{ ['10.0.0.5/31', '10.0.0.5', 'fd09::/126'] | network_hosts }}
    {{ '10.0.0.5/8' | network_size }} {{ ['10.0.0.5', 'fd09::/100'] | network_size }}
    {{ ['fd09::1', '10.0.0.1', 'mail', 7] | ipwrap }} {{ '::1' | ipwrap }}
    {{ ('00:16:3e' | gen_mac)[:9] }} {{ '00:16:3e' | gen_mac | length }} {{ '00:16:3e:5e:6c:00' | mac_str_to_bytes | list }}
the-size-of-a-vast-network:
  run: slsutil.renderer salt://case.sls default_renderer=jinja
  sls: "{{ 'fd09::/64' | network_size > 0 }}"
  differs: its size does not fit in our numbers
  ours:
    /0: {exit: 1, error: true}
  says: does not fit in 64 bits
what-other-programs-say:
  files:
    bin/ping: "#!/bin/sh\necho \"$@\"; case $* in *up.test) ;; *) exit 1; esac\n"
    bin/dig: "#!/bin/sh\necho \"answer for $*\"\n"
    bin/traceroute: |
      #!/bin/sh
      [ "$1" = --version ] && exec echo 'Modern traceroute for Linux, version 2.1.2'
      printf 'traceroute to %s, 30 hops max\n 1  gate (10.138.0.6)  0.25 ms  0.5 ms  1.5 ms\n 2  * * *\n' "$1"
    bin/ip: |
      #!/bin/sh
      [ "$1" = -6 ] || printf '10.138.0.6 dev eth0 lladdr fe:ff:ff:ff:ff:ff PERMANENT\n10.138.0.7 dev eth0 FAILED\n'
      [ "$1" = -4 ] || echo 'fe80::1 dev eth0 lladdr 00:16:3e:5e:6c:00 router STALE'
  run:
    - network.ping up.test timeout=3
    - network.ping up.test return_boolean=True
    - network.ping down.test return_boolean=True
    - network.dig up.test
    - network.traceroute up.test
    - network.ip_neighs
    - network.ip_neighs6
addresses-of-a-name:
  files:
    bin/dig: |
      #!/bin/sh
      case $* in
        '+short up.test A') printf 'alias.test.\n10.0.0.1\n10.0.0.2\n' ;;
        '+short up.test AAAA @ns.test') echo fd09::1 ;;
        *) echo ';; no servers could be reached'; exit 9 ;;
      esac
  run: slsutil.renderer salt://case.sls default_renderer=jinja
  sls: "{{ salt.dig.A('up.test') }} {{ salt.dig.AAAA('up.test', 'ns.test') }} {{ salt.dig.A('down.test') }}"
  says: dig exited with 9
  differs: the exit code of a program that a template asked is not the rendering's
  ours:
    /0/exit: 0
