#![no_main]

use qubesctl::map;
use qubesctl::tree::matchers::Rule;

libfuzzer_sys::fuzz_target!(|target: &str| {
    // The input is also a nodegroup, which it may name.
    let _ = Rule::parse(
        "compound",
        target,
        &map! { "a" => target, "b" => "L@x,y or N@a" },
    );
});
