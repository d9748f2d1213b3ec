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
