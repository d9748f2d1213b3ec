//! Compiles every SLS of a directory with both programs and lists those that differ.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::case::{self, Case};
use crate::observe;
use crate::program::{Program, Qubesctl, Salt};
use crate::scratch::Scratch;

/// Set for the copy of this program that runs inside the namespaces.
const INSIDE: &str = "SALT_COMPARISON_INSIDE";

#[derive(Parser)]
#[command(name = "--tree", no_binary_name = true)]
struct Options {
    /// The state root whose SLS files are compared
    directory: PathBuf,
    /// A further state root that the tree needs
    #[arg(long)]
    root: Vec<PathBuf>,
    /// A pillar root
    #[arg(long)]
    pillar_root: Vec<PathBuf>,
    /// A directory in which Salt's answers are kept for the next run; empty it when the tree changes
    #[arg(long)]
    keep: Option<PathBuf>,
}

pub fn compare(arguments: &[String]) -> Result<ExitCode> {
    let options = Options::parse_from(arguments);
    if std::env::var_os(INSIDE).is_none() {
        return run_confined(arguments, options.keep.as_deref());
    }
    serve_as_qubesd()?;
    let names = sls_names(&options.directory)?;
    let mut differences = 0;
    for grains in machines() {
        differences += compare_as(&grains, &options, &names)?;
    }
    Ok(ExitCode::from(u8::from(differences > 0)))
}

/// Trees run commands while they render, so the comparison gets no network and a read-only system.
fn run_confined(arguments: &[String], kept: Option<&Path>) -> Result<ExitCode> {
    let temporary = tempfile::tempdir()?;
    let scratch = kept.unwrap_or(temporary.path());
    fs::create_dir_all(scratch)?;
    let status = Command::new("unshare")
        .args((!nix::unistd::geteuid().is_root()).then_some("--map-root-user"))
        .args(["--mount", "--net", "--pid", "--fork", "--mount-proc"])
        .arg(case::directory().join("stand-ins/enter"))
        .arg(scratch.canonicalize()?)
        .arg(std::env::current_exe()?)
        .arg("--tree")
        .args(arguments)
        .env(INSIDE, "1")
        .status()
        .context("cannot run unshare")?;
    Ok(ExitCode::from(u8::from(!status.success())))
}

/// Answers as a host whose only qube is dom0, like the stand-in `qvm` module on Salt's side.
fn serve_as_qubesd() -> Result<()> {
    let listener = UnixListener::bind("/run/qubesd.sock")?;
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut request = String::new();
            let _ = client.read_to_string(&mut request);
            let answer = if request.starts_with("admin.vm.List") && request.contains("name dom0\0")
            {
                "0\0dom0 class=AdminVM state=Running\n"
            } else {
                "2\0QubesVMNotFoundError\0\0No such domain\0"
            };
            let _ = client.write_all(answer.as_bytes());
        }
    });
    Ok(())
}

fn machines() -> [Value; 3] {
    let machine = |id: &str, os: &str, family: &str, release: u32, codename: &str| {
        json!({
            "id": id, "nodename": id, "host": id, "os": os, "os_family": family,
            "osrelease": release.to_string(), "osmajorrelease": release, "oscodename": codename,
            "virtual": if id == "dom0" { "Qubes" } else { "xen" },
            "username": "root", "boot_mode": "efi", "kernelparams": [["quiet", null]],
            "pci_net_devs": ["00:19.0"], "pci_usb_devs": ["00:14.0"], "pci_audio_devs": ["00:1b.0"],
        })
    };
    [
        machine("dom0", "Fedora", "RedHat", 41, ""),
        machine("debian-12", "Debian", "Debian", 12, "bookworm"),
        machine("fedora-42", "Fedora", "RedHat", 42, ""),
    ]
}

fn sls_names(root: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .flatten()
    {
        let relative = entry.path().strip_prefix(root)?.to_string_lossy();
        if let Some(stem) = relative.strip_suffix(".sls").filter(|stem| *stem != "top") {
            names.push(stem.trim_end_matches("/init").replace('/', "."));
        }
    }
    Ok(names)
}

/// Asks Salt, unless an earlier run with the same roots, grains and names has left its answers.
fn salts_answers(case: &Case, scratch: &Scratch, names: &[String]) -> Result<Vec<Value>> {
    let kept = std::env::temp_dir().join(format!("answers-{}.json", case.digest()));
    if let Ok(text) = fs::read(&kept)
        && let Ok((kept_names, answers)) = serde_json::from_slice::<(Vec<String>, _)>(&text)
        && kept_names == names
    {
        return Ok(answers);
    }
    let outputs = Salt::start()?.compile_each(scratch, names)?;
    let answers: Vec<_> = outputs
        .iter()
        .map(|output| observe::summarise(scratch, output))
        .collect();
    fs::write(kept, json!([names, answers]).to_string())?;
    Ok(answers)
}

/// Compares the tree on one machine and returns how many SLS files differ.
fn compare_as(grains: &Value, options: &Options, names: &[String]) -> Result<usize> {
    let absolute = |paths: &[PathBuf]| {
        paths
            .iter()
            .map(std::path::absolute)
            .collect::<Result<Vec<_>, _>>()
    };
    let roots = [std::slice::from_ref(&options.directory), &options.root].concat();
    let case = Case {
        config: serde_json::from_value(json!({
            "id": grains["id"],
            "grains": grains,
            "nodegroups": {"dom0": "L@dom0", "vm": "not L@dom0"},
            "file_roots": {"base": absolute(&roots)?},
            "pillar_roots": {"base": absolute(&options.pillar_root)?},
        }))?,
        setup: Some("ln -s \"$TMPDIR/bin\" @ROOT@/bin".to_owned()),
        ..Case::default()
    };
    let scratch = Scratch::new(&case)?;
    let machine = grains["id"].as_str().unwrap_or_default();
    let (mut same, mut states, mut rejected, mut different) = (0, 0, 0, 0);
    for (name, expected) in names.iter().zip(salts_answers(&case, &scratch, names)?) {
        let actual = Qubesctl.call(
            &scratch,
            vec!["state.show_low_sls".to_owned(), name.clone()],
        )?;
        let actual = observe::summarise(&scratch, &actual);
        if expected.get("error").is_some() && actual.get("error").is_some() {
            rejected += 1;
            let [expected, actual] = [expected, actual].map(|summary| summary["error"].to_string());
            println!(
                "{machine}: {name}: both reject it\n  Salt: {expected:.200}\n  ours: {actual:.200}"
            );
        } else if expected == actual {
            same += 1;
            states += expected["return"].as_array().map_or(0, Vec::len);
        } else {
            different += 1;
            let [expected, actual] = [expected, actual].map(|mut summary| {
                summary.sort_all_objects();
                summary
            });
            println!(
                "{machine}: {name}: DIFFERS\n{}",
                observe::difference(&expected, &actual)
            );
        }
    }
    println!(
        "{machine}: {same} the same ({states} states), {rejected} rejected by both, {different} different"
    );
    Ok(different)
}
