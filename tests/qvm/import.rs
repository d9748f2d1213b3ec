//! `qubesctl import`: a machine, once imported, has a clean plan and can be built again.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::run::{RELEASES, host, run};
use crate::sandbox::Sandbox;

/// Each would do harm, or change its type, if it were not kept as text.
const TEXTS: [&str; 10] = [
    "{{ salt.cmd.run('touch /tmp/ran') }}",
    "{% include 'x' %}{# c",
    "__slot__:salt:cmd.run(\"touch /tmp/ran\")",
    "a: [b] # c",
    "0644",
    "no",
    "*x 'y' \\n\"",
    " padded ",
    "1",
    "",
];
const NAMES: [&str; 9] = ["a", "yes", "include", "m-1", "null", "z_z", "b", "On", "y"];

/// A script that makes a random machine of the stock host. qubesd refuses some of its lines.
fn random_machine(seed: u64, release: &str) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut script = String::from(
        "q() { printf %s \"$4\" | qubesd-query dom0 admin.$1 $2 \"$3\" >/dev/null; }
         q label.Create dom0 teal 0x008080\n",
    );
    let mut qubes = vec![("fedora-38", "TemplateVM"), ("debian-12", "TemplateVM")];
    let mut pick = |items: &[&'static str]| random.choice(items).copied().unwrap_or_default();
    let of = |qubes: &[(&'static str, &str)], class: &str| {
        Vec::from_iter(qubes.iter().filter(|it| it.1 == class).map(|it| it.0))
    };
    let roles = [
        "dvm",
        "net",
        "TemplateVM",
        "AppVM",
        "DispVM",
        "net",
        "StandaloneVM",
    ];
    for (number, name) in NAMES.into_iter().enumerate() {
        let role = roles.get(number).copied().unwrap_or_else(|| pick(&roles));
        let create = format!("qvm-create -l {} {name}", pick(&["red", "blue", "teal"]));
        let template = pick(&of(&qubes, "TemplateVM"));
        script += &match role {
            "TemplateVM" => format!("qvm-clone {template} {name}"),
            "StandaloneVM" => format!("{create} -C StandaloneVM -t {template}"),
            "DispVM" => format!("{create} -C DispVM -t {}", pick(&of(&qubes, "dvm"))),
            "dvm" => format!("{create} -t {template}; qvm-prefs {name} template_for_dispvms 1"),
            "net" => format!(
                "{create} -t {template}; qvm-prefs {name} provides_network 1; qvm-prefs {name} netvm sys-net"
            ),
            _ => format!("{create} -t {template}"),
        };
        qubes.push((name, role));
        // Changes come between the creations, so that a copy and its source go their own ways.
        for _ in 0..12 {
            let qube = pick(&Vec::from_iter(qubes.iter().map(|it| it.0)));
            let text = shlex::try_quote(pick(&TEXTS)).unwrap();
            let feature = pick(&["vm-config.a", "service.cups", "menu-items", "internal"]);
            let (tag, port) = (pick(&["007", "no", "t"]), pick(&["00_14.0", "00_1f.6"]));
            let set = |property: &str, value: &str| {
                format!("q vm.property.Set {qube} {property} {value}")
            };
            script += "\n";
            script += &match pick(&[
                "n", "d", "p", "k", "r", "f", "f", "x", "t", "u", "w", "v", "i",
            ]) {
                "n" => set("netvm", pick(&[of(&qubes, "net"), vec!["''"]].concat())),
                "d" => set(
                    pick(&["default_dispvm", "management_dispvm"]),
                    pick(&of(&qubes, "dvm")),
                ),
                "p" => set(pick(&["memory", "vcpus", "autostart", "debug"]), "1"),
                "k" => set("kernelopts", &text),
                "r" => format!(
                    "q vm.property.Reset {qube} {}",
                    pick(&["memory", "kernelopts"])
                ),
                "f" => format!("q vm.feature.Set {qube} {feature} {text}"),
                "x" => format!("q vm.feature.Remove {qube} {feature}"),
                "t" => format!("q vm.tag.Set {qube} {tag}"),
                "u" => format!("q vm.tag.Remove {qube} {tag}"),
                "w" => format!(
                    "qvm-firewall {qube} add --before 0 drop 192.0.2.1 tcp 22 comment=c{text}."
                ),
                "v" if of(&qubes, "net").contains(&qube) => {
                    format!("q vm.volume.Resize {qube} private 3221225473")
                }
                "v" => "q property.Set dom0 default_qrexec_timeout 90".to_owned(),
                _ if release == "4.2" => format!(
                    "{}; q vm.device.pci.Attach {qube} dom0+{port} 'permissive=True persistent=True'",
                    set("virt_mode", "hvm")
                ),
                _ => format!(
                    "q vm.device.block.Assign {qube} work+sda+0x1+0x2 \"device_id='0x1:0x2' port_id='sda' \
                     devclass='block' backend_domain='work' mode='auto-attach' _read-only='yes'\""
                ),
            };
        }
        script += "\n";
    }
    script + &format!("qubes-prefs default_netvm {}", pick(&of(&qubes, "net")))
}

/// All that the sandbox's qubesd has stored, but for what makes each qube itself.
fn settings(host: &Sandbox) -> BTreeMap<String, Value> {
    let stored = std::fs::read(host.directory().join("state.json")).unwrap();
    let stored: Value = serde_json::from_slice(&stored).unwrap();
    let mut parts = stored.as_object().unwrap().values().chain([&stored]);
    let model = parts.find(|part| part.get("qubes").is_some()).unwrap();
    let mut all =
        BTreeMap::from(["globals", "labels"].map(|key| (key.to_owned(), model[key].clone())));
    for (name, qube) in model["qubes"].as_object().unwrap() {
        let mut qube = qube.clone();
        for key in ["qid", "uuid", "dispid"] {
            qube["properties"].as_object_mut().unwrap().remove(key);
        }
        qube["volumes"] = ["root", "private"]
            .map(|it| qube["volumes"][it]["size"].as_u64().unwrap())
            .into();
        let devices = qube["devices"].as_array_mut().unwrap();
        devices
            .iter_mut()
            .for_each(|device| device["frontend"] = Value::Null);
        devices.sort_by_key(Value::to_string);
        all.insert(name.clone(), qube);
    }
    all
}

#[test]
fn a_random_machine_has_a_clean_plan_and_is_built_again() {
    let runs = std::env::var("IMPORT_RUNS").map_or(2, |runs| runs.parse().unwrap());
    for (seed, release) in (0..runs).flat_map(|seed| RELEASES.map(|it| (seed, it))) {
        let original = host(release, "");
        let top = ("/srv/pillar/_tops/base/case.top", "base: {dom0: [case]}");
        original.write(top.0, top.1);
        let import = "qubesctl import --private >/srv/pillar/case.sls; qubesctl import | tee /srv/salt/case.sls";
        let plan = "qubesctl --dom0-only plan case && test ! -e /tmp/ran";
        let make = random_machine(seed, release);
        let [_, sls, planned, description] = run(
            &original,
            [&make, import, plan, "qubesctl import --host-file"],
        );
        let story = format!("seed {seed}, R{release}\n{}{}", sls.stdout, sls.stderr);
        assert_eq!((sls.code, sls.writes().len()), (0, 0), "{story}");
        assert_eq!(
            planned.code, 0,
            "{story}{}{}",
            planned.stdout, planned.stderr
        );
        let wanted = settings(&original);
        assert!(
            NAMES.iter().all(|name| wanted.contains_key(*name)),
            "{story}"
        );

        let fresh = host(release, &sls.stdout);
        let private = original.read("/srv/pillar/case.sls");
        fresh
            .write(top.0, top.1)
            .write("/srv/pillar/case.sls", private);
        let built = fresh.run(&format!("qubesctl --dom0-only state.apply case && {plan}"));
        assert_eq!(built.code, 0, "{story}{built}");
        for (how, copy) in [
            ("applied", fresh),
            ("described", Sandbox::with_host(&description.stdout)),
        ] {
            let found = settings(&copy);
            assert!(found.keys().eq(wanted.keys()), "{how}: {story}");
            for (name, settings) in &wanted {
                let mut settings = settings.clone();
                let private = settings.pointer_mut("/features/vm-config.a");
                if let Some(value) =
                    private.filter(|it| how == "described" && **it != "" && **it != "1")
                {
                    *value = "left out".into();
                }
                assert_eq!(found[name], settings, "{name}, {how}: {story}");
            }
        }
    }
}

#[test]
fn only_the_chosen_qubes_and_only_their_choices_are_printed() {
    let [_, chosen, unknown] = run(
        &host("4.3", ""),
        [
            "qvm-volume resize vault:private 5GiB; qvm-tags vault add secret; qvm-service vault cups off
             qvm-features debian-12 updates-available 1; qvm-firewall vault add drop",
            "qubesctl import vault debian-12 | grep -v '^#'",
            "qubesctl import nosuch",
        ],
    );
    let expected = "
debian-12:
  qvm.vm:
    - template_installed: []
    - prefs:
      - label: black

vault:
  qvm.vm:
    - present:
      - template: debian-12
      - label: black
    - prefs:
      - template: debian-12
      - label: black
      - netvm: none
    - volume:
      - private: 5GiB
    - service:
      - disable: [cups]
    - firewall:
      - set:
        - action=accept
        - action=drop
    - tags:
      - add: [secret]
";
    assert_eq!(chosen.stdout, expected);
    assert_eq!((unknown.code, &*unknown.stdout), (2, ""));
}

#[test]
fn a_vm_config_value_is_printed_only_as_pillar() {
    let [_, public, private] = run(
        &host("4.3", ""),
        [
            "qvm-features vault vm-config.token hunter2",
            "qubesctl import; qubesctl import --host-file",
            "qubesctl import --private | grep -v '^#'",
        ],
    );
    assert!(public.stdout.contains("vault vm-config:") && !public.stdout.contains("hunter2"));
    assert_eq!(
        private.stdout,
        "vm-config:\n  vault:\n    - vm-config.token: hunter2\n"
    );
}
