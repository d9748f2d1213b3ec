own_network: true
without_salt: Salt looks for a rule as it was written, so it adds most of these again in each run.
look: nft -s list ruleset | tr -d '\t' | grep -v '^}\?$'

cases:
  build:
    sls: |
      table: {nftables.table_present: [name: t, family: inet]}
      base: {nftables.chain_present: [name: in, table: t, family: inet, table_type: filter, hook: input, priority: 0]}
      chain: {nftables.chain_present: [name: own, table: t, family: inet]}
      web: {nftables.append: [table: t, family: inet, chain: own, proto: tcp, dports: "443,80", source: 10.0.0.0/8, jump: accept]}
      ping: {nftables.append: [table: t, family: inet, chain: own, proto: icmp, counter: true, jump: DROP]}
      entry: {nftables.append: [table: t, family: inet, chain: in, if: eth0, jump: jump own]}
      known: {nftables.insert: [table: t, family: inet, chain: in, match: state, connstate: "related,established", jump: accept]}
      policy: {nftables.set_policy: [table: t, family: inet, chain: in, policy: DROP, save: true]}
    look: nft -s list ruleset | diff - /etc/nftables/salt-all-in-one.nft; nft -s list ruleset | tr -d '\t' | grep -v '^}\?$'
    ours:
      - why: Each rule is there once.
        look: |
          table inet t {
          chain in {
          type filter hook input priority filter; policy drop;
          ct state { established, related } accept
          iifname "eth0" jump own
          chain own {
          ip saddr 10.0.0.0/8 tcp dport { 80, 443 } accept
          counter meta l4proto icmp drop

  failures:
    sls: |
      fails-wider: {nftables.append: [table: t, family: inet, chain: in, limit: 1/second, jump: accept]}
      fails-port: {nftables.insert: [table: t, family: inet, chain: in, proto: tcp, dport: 70000, jump: accept]}
      fails-delete: {nftables.delete: [table: t, family: inet, chain: in, dport: 22]}
      fails-name: {nftables.table_present: [name: "a; flush ruleset"]}
      fails-family: {nftables.table_absent: [name: t, family: both]}
      fails-table: {nftables.chain_present: [name: c, table: none]}
      fails-used: {nftables.chain_absent: [name: own, table: t, family: inet]}
      fails-policy: {nftables.set_policy: [table: t, family: inet, chain: own, policy: drop]}
      fails-flush: {nftables.flush: [table: none]}
    look: nft -s list ruleset | diff - /etc/nftables/salt-all-in-one.nft
    says:
      fails-wider: "'limit' is not a part of an nftables rule"
      fails-port: nft refuses the rule
      fails-delete: "'dport' needs 'proto'"
      fails-name: is not the name of a table
      fails-family: must be ipv4
      fails-table: There is no table ip none
      fails-used: busy
      fails-policy: has no hook
      fails-flush: There is no table ip none
    ours:
      - why: Nothing has changed.
        look: ""

  remove:
    before: nft 'add table ip gone; add chain inet t full; add rule inet t full accept'
    sls: |
      entry: {nftables.delete: [table: t, family: inet, chain: in, if: eth0, jump: jump own]}
      chain: {nftables.chain_absent: [name: own, table: t, family: inet]}
      flushed: {nftables.flush: [table: t, family: inet, chain: full]}
      table: {nftables.table_absent: [name: gone]}
      kept-absent: {nftables.flush: [table: none, ignore_absence: true]}
    ours:
      - why: The rest stays.
        look: |
          table inet t {
          chain in {
          type filter hook input priority filter; policy drop;
          ct state { established, related } accept
          chain full {
