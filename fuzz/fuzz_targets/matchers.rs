#![no_main]

use qubesctl::map;
use qubesctl::tree::matchers::TargetRule;
use qubesctl_fuzz::Blank;

libfuzzer_sys::fuzz_target!(|target: &str| {
    // The input is also a nodegroup, which it may name.
    let nodegroups = map! { "a" => target, "b" => "L@x,y or N@a" };
    if let Ok(rule) = TargetRule::parse("compound", target, &nodegroups) {
        let _ = rule.flaw();
        let in_full = rule.matches(&Blank);
        // What dom0 decides without booting the qube must be what the qube would say.
        if let (Ok(Some(early)), Ok(in_full)) = (rule.matches_without_grains(&Blank), in_full) {
            assert_eq!(early, in_full);
        }
    }
});
