//! `cmd.*`: running commands on the host.

pub mod invocation;
pub mod script;

use std::fs;

use anyhow::{Context, Result, bail};

use self::invocation::{Line, Ran};
use super::file::source;
use crate::data::{Map, Value};
use crate::engine::{Function, Machine, Params, Template};
use crate::map;
use crate::system::process;

const RUN: &str = "cmd, cwd=, stdin=, runas=, group=, shell=, python_shell=, env=, clean_env=, template=, **kwargs";
const SHELL: &str =
    "cmd, cwd=, stdin=, runas=, group=, shell=, env=, clean_env=, template=, **kwargs";
const BACKGROUND: &str =
    "cmd, cwd=, runas=, group=, shell=, python_shell=, env=, clean_env=, template=, **kwargs";
const SCRIPT: &str =
    "source, args=, cwd=, stdin=, runas=, group=, shell=, python_shell=, env=, template=, **kwargs";
const CODE: &str = "lang, code, cwd=, args=, **kwargs";

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "cmd.run",
        RUN,
        "Run a command and return its output.",
        |machine, params| output(machine, params, false),
    ),
    Function::host(
        "cmd.shell",
        SHELL,
        "Run a command in the shell and return its output.",
        |machine, params| output(machine, params, true),
    ),
    Function::host(
        "cmd.run_stdout",
        RUN,
        "Run a command and return its standard output.",
        |machine, params| Ok(execute(machine, params, false, false)?.stdout.into()),
    ),
    Function::host(
        "cmd.run_stderr",
        RUN,
        "Run a command and return its standard error.",
        |machine, params| Ok(execute(machine, params, false, false)?.stderr.into()),
    ),
    Function::host(
        "cmd.run_all",
        RUN,
        "Run a command and return its process ID, exit code and output.",
        |machine, params| {
            let merges_stderr = params.flag("redirect_stderr", false);
            Ok(execute(machine, params, false, merges_stderr)?
                .into_map()
                .into())
        },
    ),
    Function::host(
        "cmd.retcode",
        RUN,
        "Run a command and return its exit code.",
        |machine, params| Ok(execute(machine, params, false, true)?.retcode.into()),
    ),
    Function::host(
        "cmd.run_bg",
        BACKGROUND,
        "Start a command in the background and return its process ID.",
        run_bg,
    ),
    Function::host(
        "cmd.script",
        SCRIPT,
        "Fetch a script and run it.",
        |machine, params| Ok(run_script(machine, params)?.into()),
    ),
    Function::host(
        "cmd.script_retcode",
        SCRIPT,
        "Fetch a script, run it and return its exit code.",
        |machine, params| Ok(run_script(machine, params)?.remove("retcode").into()),
    ),
    Function::host(
        "cmd.exec_code",
        CODE,
        "Give code to an interpreter and return its standard output.",
        |machine, params| Ok(exec_code(machine, params)?.stdout.into()),
    ),
    Function::host(
        "cmd.exec_code_all",
        CODE,
        "Give code to an interpreter and return its exit code and output.",
        |machine, params| Ok(exec_code(machine, params)?.into_map().into()),
    ),
    Function::host(
        "cmd.which",
        "cmd",
        "The path of a program, or nothing.",
        |_, params| Ok(which(&params.required_text("cmd")?).into()),
    ),
    Function::host(
        "cmd.which_bin",
        "cmds",
        "The path of the first of these programs that exists.",
        |_, params| {
            Ok(params
                .texts("cmds")?
                .iter()
                .find_map(|name| which(name))
                .into())
        },
    ),
    Function::host(
        "cmd.has_exec",
        "cmd",
        "Whether a program exists.",
        |_, params| Ok(which(&params.required_text("cmd")?).is_some().into()),
    ),
    Function::host("cmd.shells", "", "The login shells of /etc/shells.", shells),
];

fn which(name: &str) -> Option<String> {
    Some(process::which(name)?.to_string_lossy().into_owned())
}

/// `uses_shell` is the default of `python_shell`.
fn execute(
    machine: &Machine,
    params: &Params,
    uses_shell: bool,
    merges_stderr: bool,
) -> Result<Ran> {
    let uses_shell = params
        .get("python_shell")
        .map_or(uses_shell, Value::is_true);
    let ran = run(
        machine,
        params,
        params.required("cmd")?,
        uses_shell,
        merges_stderr,
    )?;
    pass_on_retcode(machine, params, ran.retcode);
    Ok(ran)
}

/// Renders the command first when the call has a `template`.
pub fn run(
    machine: &Machine,
    params: &Params,
    command: &Value,
    uses_shell: bool,
    merges_stderr: bool,
) -> Result<Ran> {
    if let Some(name) = ["root", "output_encoding"]
        .into_iter()
        .find(|name| params.flag(name, false))
    {
        bail!("The argument '{name}' is not supported");
    }
    let line = match command {
        Value::Str(text) if params.flag("template", false) => {
            let rendered =
                source::render(machine, params, &Template::Text(text.clone()), &Map::new())?;
            Line::new(&rendered.into(), uses_shell)?
        }
        command => Line::new(command, uses_shell)?,
    };
    invocation::run(&line, params, merges_stderr)
}

fn pass_on_retcode(machine: &Machine, params: &Params, retcode: Option<i32>) {
    machine.set_retcode(
        retcode
            .filter(|_| !params.flag("ignore_retcode", false))
            .unwrap_or(0),
    );
}

fn output(machine: &Machine, params: &Params, uses_shell: bool) -> Result<Value> {
    let ran = execute(
        machine,
        params,
        uses_shell,
        params.flag("redirect_stderr", true),
    )?;
    if ran.has_failed() && params.flag("raise_err", false) && !params.flag("ignore_retcode", false)
    {
        bail!("{}", ran.stdout);
    }
    Ok(ran.stdout.into())
}

fn run_bg(machine: &Machine, params: &Params) -> Result<Value> {
    let mut params = params.clone();
    params.named.insert("bg", true);
    Ok(map! { "pid" => execute(machine, &params, false, false)?.pid }.into())
}

fn run_script(machine: &Machine, params: &Params) -> Result<Map> {
    let ran = script::run(
        machine,
        params,
        &params.required_text("source")?,
        params.get("args"),
    )?;
    pass_on_retcode(
        machine,
        params,
        ran.as_ref().map_or(Some(1), |ran| ran.retcode),
    );
    Ok(ran.map_or_else(script::not_found, Ran::into_map))
}

fn exec_code(machine: &Machine, params: &Params) -> Result<Ran> {
    let code = params.required_text("code")?;
    let file = script::stage(params, "", |file| Ok(file.write_all(code.as_bytes())?))?;
    let mut words = vec![
        params.required_text("lang")?,
        file.to_string_lossy().into_owned(),
    ];
    words.extend(params.texts("args")?);
    let ran = invocation::run(&Line::Words(words), params, false)?;
    pass_on_retcode(machine, params, ran.retcode);
    Ok(ran)
}

fn shells(_: &Machine, _: &Params) -> Result<Value> {
    let listed = fs::read_to_string("/etc/shells").context("cannot read /etc/shells")?;
    let lines = listed.lines().map(str::trim);
    Ok(lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect())
}
