# No daemon runs, as in a template, so firewall-offline-cmd does the work.
own_network: true
python: true
without_salt: Salt needs the daemon.
setup: firewall-offline-cmd --new-zone=t-old; firewall-offline-cmd --zone=t-old --add-service=ssh; firewall-offline-cmd --zone=t-old --add-port=1/tcp
look: cd /etc/firewalld; grep -h '^ ' services/t-*.xml zones/t-*.xml; grep ^DefaultZone firewalld.conf

cases:
  zones:
    sls: |
      service: {firewalld.service: [name: t-app, ports: [8000/tcp]]}
      new: {firewalld.present: [name: t-new, default: true, masquerade: true, services: [t-app], port_fwd: ["22:2222:tcp"]]}
      old: {firewalld.present: [name: t-old, prune_services: true, rich_rules: [rule family=ipv4 source address=10.0.0.1 drop]]}
      fails-service: {firewalld.present: [name: t-other, services: [t-none]]}
      fails-port: {firewalld.service: [name: t-app, ports: [70000/tcp]]}
    says:
      fails-service: firewalld has no service 't-none'
      fails-port: INVALID_PORT
    ours:
      - why: The failures have changed nothing.
        look: |2
            <port port="8000" protocol="tcp"/>
            <service name="t-app"/>
            <masquerade/>
            <forward-port port="22" protocol="tcp" to-port="2222"/>
            <port port="1" protocol="tcp"/>
            <rule family="ipv4">
              <source address="10.0.0.1"/>
              <drop/>
            </rule>
          DefaultZone=t-new
