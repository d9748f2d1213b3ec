//! Properties of the code in dom0 that reads a qube's bytes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use qubesctl::dispatch::dom0::boundary::{Breach, ControllerVerdict, Frame, Untrusted};

use crate::frame;

fn read_all(bytes: &[u8]) -> (Vec<Frame>, Breach) {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(async {
            let (mut stream, mut frames) = (Untrusted::new(bytes), Vec::new());
            loop {
                match stream.next_frame().await {
                    Ok(frame) => frames.push(frame),
                    Err(breach) => return (frames, breach),
                }
            }
        })
}

fn printable(bytes: &[u8]) -> String {
    let spaced = bytes
        .iter()
        .map(|&byte| if byte == b'\t' { ' ' } else { char::from(byte) });
    spaced
        .filter(|c| c.is_ascii_graphic() || *c == ' ')
        .collect()
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn text_keeps_its_printable_bytes_and_no_others(text in vec(any::<u8>(), 0..200)) {
        let stream = [frame(2, &[&[0], &text[..]].concat()), frame(11, &[&[0, 0, 0, 0, 6], &text[..]].concat())].concat();
        let (frames, _) = read_all(&stream);
        let [Frame::Line(_, line), Frame::Verdict(ControllerVerdict::Failed { cause, .. })] = &frames[..] else {
            panic!("two sound frames were refused");
        };
        prop_assert_eq!(line.as_str(), printable(&text));
        prop_assert_eq!(cause.iter().map(ToString::to_string).collect::<String>(), printable(text.trim_ascii_end()));
    }

    #[test]
    fn a_stream_that_is_cut_has_no_verdict(lines in vec(vec(any::<u8>(), 0..20), 0..5), cut in any::<prop::sample::Index>()) {
        let mut stream: Vec<u8> = lines.iter().flat_map(|text| frame(2, &[&[0], &text[..]].concat())).collect();
        stream.extend(frame(9, &[0; 4]));
        let (frames, breach) = read_all(&stream[..cut.index(stream.len())]);
        prop_assert_eq!(breach, Breach::Ended);
        prop_assert!(frames.iter().all(|frame| matches!(frame, Frame::Line(..))));
    }

    #[test]
    fn only_the_exact_frame_is_a_success(kind in 0..14u8, payload in vec(0..12u8, 0..14)) {
        let (frames, _) = read_all(&frame(kind, &payload));
        let is_success = matches!(frames[..], [Frame::Verdict(ControllerVerdict::Succeeded { .. })]);
        prop_assert_eq!(is_success, kind == 9 && payload.len() == 4);
    }
}
