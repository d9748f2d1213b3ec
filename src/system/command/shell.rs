//! Gives a shell its text through the environment, since anybody can read a command line.

use crate::system::process::Program;

const POSIX_SHELLS: [&str; 6] = ["ash", "bash", "dash", "ksh", "sh", "zsh"];
/// On one line, so that the text's lines keep their numbers.
const READER: &str = r#"eval "unset QUBESCTL_COMMAND; $QUBESCTL_COMMAND""#;

pub fn reading(shell: &str, text: &str) -> Program {
    let program = Program::new(shell).arg("-c");
    match is_posix(shell) && !is_one_program(text) {
        true => program.arg(READER).env("QUBESCTL_COMMAND", text),
        false => program.arg(text),
    }
}

fn is_posix(shell: &str) -> bool {
    POSIX_SHELLS.contains(&shell.rsplit('/').next().unwrap_or(shell))
}

/// Its words are that program's arguments in any case, and the shell may give way to it.
fn is_one_program(text: &str) -> bool {
    let first = text.split_whitespace().next().unwrap_or_default();
    let is_the_shells = first.contains('=') || ["[", "echo", "printf", "test"].contains(&first);
    !is_the_shells
        && !text
            .trim()
            .contains(['|', '&', ';', '<', '>', '(', '`', '\n'])
}

/// Takes our reader out of what the shell says about the text, as in `sh: 1: eval: x: not found`.
pub fn mend_complaints(output: &mut String) {
    if !output.contains(": eval: ") {
        return;
    }
    let mend = |line: &str| match line.split_once(": ") {
        Some((shell, rest)) if is_posix(shell) => {
            let rest = match rest.strip_prefix("eval: ") {
                Some(rest) => format!("-c: {rest}"),
                None => rest.replacen(": eval: ", ": ", 1),
            };
            format!(
                "{shell}: {}",
                rest.replacen("unset QUBESCTL_COMMAND; ", "", 1)
            )
        }
        _ => line.to_owned(),
    };
    *output = output.split_inclusive('\n').map(mend).collect();
}
