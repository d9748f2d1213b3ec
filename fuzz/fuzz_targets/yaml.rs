#![no_main]

use qubesctl::data::yaml;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = yaml::resolve_plain(text);
    let _ = yaml::parse(text);
});
