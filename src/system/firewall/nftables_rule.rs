//! A state's arguments as the text of an nftables rule.

use anyhow::{Context, Result, bail, ensure};

use super::nftables::NftFamily;
use crate::arguments;
use crate::data::arguments::{CommaList, Given, Keywords};

arguments! {
    pub struct NftRule {
        r#if: Option<String>,
        of: Option<String>,
        proto: Option<String>,
        connstate: Option<CommaList>,
        icmp_type as "icmp-type": Option<CommaList>,
        icmpv6_type as "icmpv6-type": Option<CommaList>,
        pkttype: Option<CommaList>,
        counter: Given,
        saddr: Option<String>,
        source: Option<String>,
        daddr: Option<String>,
        destination: Option<String>,
        dport: Option<CommaList>,
        dports: Option<CommaList>,
        sport: Option<CommaList>,
        sports: Option<CommaList>,
        jump: Option<String>,
        j: Option<String>,
        target: Option<String>,
        redirect_to as "redirect-to": Option<String>,
        to_port as "to-port": Option<String>,
        to_source as "to-source": Option<String>,
        to_destination as "to-destination": Option<String>,
        reject_with as "reject-with": Option<String>,
        others: Keywords,
    }
    ignored ["match"] "nftables has no extensions to load";
    ignored ["comment"] "Salt does not put it into the rule either";
}

impl NftRule {
    pub fn text(&self, family: NftFamily) -> Result<String> {
        // To leave a condition out, as Salt does, would let more through than the author meant.
        if let Some(key) = self.others.0.keys().next() {
            bail!("'{key}' is not a part of an nftables rule");
        }
        let set = |list: &CommaList| format!("{{ {} }}", list.0.join(", "));
        let mut parts = Vec::new();
        for (selector, name) in [("iifname", &self.r#if), ("oifname", &self.of)] {
            parts.extend(name.iter().map(|name| format!("meta {selector} {name}")));
        }
        for (selector, list) in [
            ("ct state", &self.connstate),
            ("icmp type", &self.icmp_type),
            ("icmpv6 type", &self.icmpv6_type),
            ("meta pkttype", &self.pkttype),
        ] {
            parts.extend(list.iter().map(|list| format!("{selector} {}", set(list))));
        }
        parts.extend(self.counter.0.as_ref().map(|_| "counter".to_owned()));
        for (selector, addresses) in [
            ("saddr", [&self.saddr, &self.source]),
            ("daddr", [&self.daddr, &self.destination]),
        ] {
            for address in addresses.into_iter().flatten() {
                let header = if family.0 == "ip6" || address.contains(':') {
                    "ip6"
                } else {
                    "ip"
                };
                parts.push(format!("{header} {selector} {address}"));
            }
        }
        let ports = [
            ("dport", &self.dport),
            ("sport", &self.sport),
            ("dport", &self.dports),
            ("sport", &self.sports),
        ];
        for (selector, list) in ports
            .iter()
            .filter_map(|(selector, list)| Some((selector, list.as_ref()?)))
        {
            let protocol = self
                .proto
                .as_ref()
                .with_context(|| format!("'{selector}' needs 'proto'"))?;
            parts.push(format!(
                "{protocol} {selector} {}",
                set(list).replace(':', "-")
            ));
        }
        if ports.iter().all(|(_, list)| list.is_none())
            && self.icmp_type.is_none()
            && self.icmpv6_type.is_none()
        {
            parts.extend(
                self.proto
                    .iter()
                    .map(|protocol| format!("meta l4proto {protocol}")),
            );
        }
        parts.extend(self.verdict());
        let text = parts.join(" ");
        ensure!(!text.is_empty(), "the rule is empty");
        ensure!(
            !text.contains([';', '\n', '#']),
            "{text:?} is more than one rule"
        );
        Ok(text)
    }

    fn verdict(&self) -> Vec<String> {
        let verdict = self
            .target
            .as_ref()
            .or(self.jump.as_ref())
            .or(self.j.as_ref());
        // iptables' ACCEPT, but not a chain's name after `jump`.
        let verdict = verdict.map(|text| {
            if text.contains(' ') {
                text.clone()
            } else {
                text.to_lowercase()
            }
        });
        let details = [
            (
                "redirect to",
                self.redirect_to.as_ref().or(self.to_port.as_ref()),
            ),
            ("snat to", self.to_source.as_ref()),
            ("dnat to", self.to_destination.as_ref()),
            ("reject with", self.reject_with.as_ref()),
        ];
        let Some((action, detail)) = details
            .into_iter()
            .find_map(|(action, detail)| Some((action, detail?)))
        else {
            return Vec::from_iter(verdict);
        };
        match verdict {
            Some(verdict) if verdict.ends_with(" to") => vec![verdict, detail.clone()],
            verdict => {
                let before = verdict.filter(|verdict| !action.starts_with(verdict));
                before
                    .into_iter()
                    .chain([format!("{action} {detail}")])
                    .collect()
            }
        }
    }
}
