#![no_main]

use qubesctl::data::Map;
use qubesctl::render::{self, TemplateFile};
use qubesctl_fuzz::Blank;

libfuzzer_sys::fuzz_target!(|template: &str| {
    let source = TemplateFile {
        saltenv: "base",
        path: "fuzz.sls",
        origin: "fuzz.sls",
        sls: Some("fuzz"),
        bytes: template.as_bytes(),
    };
    let _ = render::render_text(&Blank, &source, &Map::new());
});
