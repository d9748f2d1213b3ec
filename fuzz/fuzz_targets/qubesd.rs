#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| qubesctl::qubes::reply::parse_all(bytes));
