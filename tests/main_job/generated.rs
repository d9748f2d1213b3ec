//! What is generated from the code: reference pages, the man page and completions.

use std::process::Command;

use crate::host_greeting;

const PROGRAM: &str = env!("CARGO_BIN_EXE_qubesctl");

fn generate(what: &str) -> String {
    let output = Command::new(PROGRAM)
        .args(["generate", what])
        .output()
        .unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_reference_pages_are_current() {
    for page in ["states", "functions"] {
        let written =
            std::fs::read_to_string(format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR")))
                .unwrap();
        assert!(
            written == generate(page),
            "run `cargo run -q -- generate {page} >docs/{page}.md`"
        );
    }
}

#[test]
fn the_man_page_has_flags_commands_and_exit_codes() {
    let page = generate("man");
    for part in [
        r"\-\-max\-concurrency",
        ".SH COMMANDS\n.nf\n",
        ".SH EXIT CODES\n.nf\n",
    ] {
        assert!(page.contains(part), "no {part:?} in {page}");
    }
}

/// The two functions stand in for those of zsh that need a terminal.
#[test]
fn zsh_answers_the_first_tab() {
    let host = host_greeting(&[]);
    let run = host.run(
        "qubesctl generate zsh >/root/_qubesctl && zsh -fc '
           typeset -A _comps; compdef() { _comps[$2]=$1 }; _describe() { print ${(P)3} }
           fpath=(/root); autoload _qubesctl; words=(qubesctl state.highs); CURRENT=2; _qubesctl'",
    );
    assert_eq!(run.ok(), "state.highstate\n");
}

#[test]
fn completion_knows_functions_sls_and_qubes() {
    let host = host_greeting(&[]);
    let complete = |line: &str| {
        host.run(&format!(
            "source <(qubesctl generate bash); COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             $(complete -p qubesctl | grep -o '_clap[a-z_]*') qubesctl \"${{COMP_WORDS[-1]}}\" 2>/dev/null; echo \"${{COMPREPLY[*]}}\""
        ))
        .ok()
    };
    assert_eq!(complete("qubesctl state.highs"), "state.highstate\n");
    assert_eq!(complete("qubesctl --targets work state.sls hel"), "hello\n");
    assert_eq!(complete("qubesctl --targets work,va"), "work,vault\n");
    assert_eq!(complete("qubesctl plan hel"), "hello\n");
    assert_eq!(complete("qubesctl explain pers"), "personal\n");
}

#[test]
fn the_binary_is_static() {
    let output = Command::new("readelf")
        .args(["--program-headers", PROGRAM])
        .output()
        .unwrap();
    let headers = String::from_utf8(output.stdout).unwrap();
    assert!(
        headers.contains("LOAD") && !headers.contains("INTERP"),
        "{headers}"
    );
}
