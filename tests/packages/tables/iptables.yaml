own_network: true
look: |
  iptables -S; iptables -t nat -S | grep -v ^-P; ip6tables -S | grep -v ^-P
  grep -sv '^[#:]\|^$' /etc/iptables/rules.v4

cases:
  build:
    sls: |
      chain: {iptables.chain_present: [name: t-in]}
      ssh: {iptables.append: [chain: t-in, proto: tcp, dport: 22, source: 10.0.0.0/8, match: state, connstate: NEW, jump: ACCEPT]}
      web: {iptables.append: [chain: t-in, protocol: tcp, dports: [80, 443], comment: the web, jump: ACCEPT]}
      others: {iptables.append: [chain: t-in, source: "! 10.0.0.0/8", jump: REJECT, reject-with: icmp-host-prohibited]}
      front: {iptables.insert: [chain: t-in, position: 1, if: lo, jump: ACCEPT]}
      before-last: {iptables.insert: [chain: t-in, position: -1, proto: udp, dport: 53, jump: ACCEPT]}
      entry: {iptables.append: [chain: INPUT, jump: t-in]}
      nat: {iptables.append: [table: nat, chain: PREROUTING, proto: tcp, dport: 80, jump: DNAT, to-destination: "10.0.0.2:8080"]}
      six: {iptables.append: [family: ipv6, chain: INPUT, source: "fd00::/8", jump: DROP]}
      several:
        iptables.append:
          - rules:
            - {name: one, chain: OUTPUT, destination: 10.0.0.1, jump: DROP}
            - {name: two, chain: OUTPUT, destination: 10.0.0.2, jump: DROP}
      policy: {iptables.set_policy: [chain: FORWARD, policy: DROP, save: true]}

  failures:
    sls: |
      fails-chain: {iptables.append: [chain: t-none, jump: DROP]}
      fails-option: {iptables.insert: [chain: INPUT, position: 1, dprot: 22, jump: ACCEPT]}
      fails-table: {iptables.chain_present: [name: t-new, table: none]}
      fails-policy: {iptables.set_policy: [chain: t-in, policy: DROP]}
      fails-flush: {iptables.flush: [chain: t-none]}
      fails-delete: {iptables.delete: [chain: INPUT, proto: nonsense, jump: DROP]}
      fails-used: {iptables.chain_absent: [name: t-in]}
    look: iptables -S t-in | wc -l
    says:
      fails-chain: There is no chain t-none
      fails-option: dprot
      fails-table: none
      fails-policy: not a built-in chain
      fails-flush: There is no chain t-none
      fails-delete: nonsense
      fails-used: still used by the rule '-A INPUT -j t-in'
    ours:
      - why: Salt's dry run does not notice what iptables would refuse.
        dry fails-option: [false, {}]
        dry fails-table: [false, {}]
        dry fails-policy: [false, {}]
      - why: Salt takes a rule that iptables cannot read for absent.
        dry fails-delete: [false, {}]
        first fails-delete: [false, {}]
        again fails-delete: [false, {}]
      - why: Salt empties the chain that it then cannot remove.
        look: "6\n"

  remove:
    sls: |
      entry: {iptables.delete: [chain: INPUT, jump: t-in]}
      chain: {iptables.chain_absent: [name: t-in]}
      flushed: {iptables.flush: [chain: OUTPUT]}
    look: iptables -S
    ours:
      - why: Salt reports a change for an empty chain.
        again flushed: [true, {}]

  shared:
    sls: |
      six: {iptables.append: [family: ipv6, rules: [{name: one, chain: FORWARD, proto: udp, jump: DROP}]]}
    look: iptables -S FORWARD | grep -c udp; ip6tables -S FORWARD | grep -c udp
    ours:
      - why: Salt drops the family of a list of rules, and adds them for IPv4.
        look: "0\n1\n"
