//! docs/tutorial.md, followed from top to bottom in one dom0.
//!
//! A `yaml` listing that starts with `# PATH` is written to that file. In a `console` listing, a line
//! that starts with `$ ` is run, and the lines under it must be in its output, in that order. The
//! command must exit with 0, unless `$ echo $?` follows it with another code.

use crate::sandbox::Sandbox;

const PAGE: &str = include_str!("../../docs/tutorial.md");
/// Printed after each step, with its exit code.
const END_OF_STEP: &str = "\n@@ exit code ";

struct TutorialStep {
    script: String,
    shown: Vec<&'static str>,
    code: &'static str,
}

impl TutorialStep {
    fn new(script: String) -> Self {
        Self {
            script,
            shown: Vec::new(),
            code: "0",
        }
    }
}

fn steps_of_the_page() -> Vec<TutorialStep> {
    let mut steps = Vec::new();
    for listing in PAGE.split("```").skip(1).step_by(2) {
        let (language, text) = listing.split_once('\n').unwrap();
        match language {
            "yaml" => steps.push(writing(text)),
            "console" => add_commands(text, &mut steps),
            // These make the sandbox, and so do not run in it.
            "sh" => {}
            other => panic!("a listing in {other:?} would not be tried"),
        }
    }
    steps
}

fn writing(text: &str) -> TutorialStep {
    let first_line = text.lines().next().unwrap();
    let path = first_line.strip_prefix("# ").expect("a file's path");
    TutorialStep::new(format!("cat >{path} <<'END'\n{text}END"))
}

fn add_commands(text: &'static str, steps: &mut Vec<TutorialStep>) {
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        match line.strip_prefix("$ ") {
            Some("echo $?") => steps.last_mut().unwrap().code = lines.next().unwrap(),
            Some(command) => steps.push(TutorialStep::new(command.to_owned())),
            None if line.trim() == "..." => {}
            None => steps.last_mut().unwrap().shown.push(line),
        }
    }
}

#[test]
fn its_commands_do_what_the_page_shows() {
    let steps = steps_of_the_page();
    assert!(steps.iter().any(|step| step.script == "qubesctl apply"));
    let mut script = String::from("exec 2>&1\n");
    for step in &steps {
        script.push_str(&step.script);
        script.push_str(&format!("\necho \"{END_OF_STEP}$?\"\n"));
    }

    let run = Sandbox::with_host("network: none\n").run(&script);

    let mut rest = run.stdout.as_str();
    for step in &steps {
        let command = &step.script;
        let (output, after) = rest
            .split_once(END_OF_STEP)
            .unwrap_or_else(|| panic!("`{command}` did not end: {run}"));
        let (code, after) = after.split_once('\n').unwrap();
        rest = after;
        assert_eq!(code, step.code, "`{command}` printed:\n{output}");
        let mut printed = output.lines();
        for shown in &step.shown {
            assert!(
                printed.any(|line| line.trim_end() == *shown),
                "`{command}` did not print {shown:?} in its place:\n{output}"
            );
        }
    }
}
