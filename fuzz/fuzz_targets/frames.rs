#![no_main]

use qubesctl::data::SafeText;
use qubesctl::dispatch::dom0::boundary::{Frame, Untrusted, ControllerVerdict};

fn check(text: &SafeText) {
    assert!(
        text.as_str()
            .bytes()
            .all(|byte| matches!(byte, b' '..=b'~'))
    );
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    runtime.block_on(async {
        let _ = Untrusted::new(bytes).skip_to_marker().await;
        let mut errors = Untrusted::new(bytes);
        while let Some((line, _)) = errors.next_line().await {
            check(&line);
        }
        let mut frames = Untrusted::new(bytes);
        while let Ok(frame) = frames.next_frame().await {
            match frame {
                Frame::Line(_, text) | Frame::StateStarted { id: text, .. } => check(&text),
                Frame::Verdict(ControllerVerdict::Failed { cause, .. } | ControllerVerdict::LostTarget(cause)) => cause.iter().for_each(check),
                Frame::Warning { text, .. } => text.iter().for_each(check),
                Frame::Activity(text) => check(&text),
                Frame::Change(change) => [&change.state, &change.function, &change.place, &change.summary].into_iter().chain(&change.details).for_each(check),
                Frame::Percent { tenths } => assert!(tenths <= 1000),
                _ => {}
            }
        }
    });
});
