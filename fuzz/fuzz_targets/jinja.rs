#![no_main]

libfuzzer_sys::fuzz_target!(|template: &str| {
    let _ = qubesctl::render::jinja::check_syntax(template);
});
