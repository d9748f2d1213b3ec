//! Creating, cloning and removing qubes.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::power::{self, Manner};
use super::{Action, Job, tools};
use crate::data::Value;
use crate::qubes::{DOM0, Power, Qube};

pub const PRESENT: Action = Action {
    arguments: "template label class mem vcpus root-copy-from root-move-from flags",
    flags: "quiet net proxy hvm hvm-template standalone",
    changes_key: Some("qvm.create"),
    ..Action::new(
        "qvm.present",
        "Create a qube unless one has this name",
        present,
    )
};
pub const CLONE: Action = Action {
    arguments: "source flags",
    flags: "quiet shutdown force-root",
    unsupported: "path",
    ..Action::new("qvm.clone", "Clone a qube unless one has this name", clone)
};
pub const ABSENT: Action = Action {
    flags: "quiet force force-root",
    unsupported: "just-db",
    changes_key: Some("qvm.remove"),
    ..Action::new(
        "qvm.absent",
        "Shut a qube down and remove it with its disks",
        absent,
    )
};

fn present(job: &mut Job) -> Result<()> {
    let Some(qube) = job.editor.qube(job.name)? else {
        return create(job);
    };
    skip_existing(job);
    warn_of_differences(job, &qube)
}

fn skip_existing(job: &mut Job) {
    job.skip(format!("A VM with the name '{}' already exists.", job.name));
}

fn wanted_class(job: &Job) -> Result<Option<String>> {
    Ok(
        match (job.has_flag("hvm-template"), job.has_flag("standalone")) {
            (true, _) => Some("TemplateVM".to_owned()),
            (_, true) => Some("StandaloneVM".to_owned()),
            _ => job.params.text("class")?,
        },
    )
}

fn wanted_template(job: &Job) -> Result<Option<String>> {
    Ok(job
        .params
        .text("template")?
        .filter(|template| !template.is_empty()))
}

fn warn_of_differences(job: &mut Job, qube: &Qube) -> Result<()> {
    let name = job.name;
    if let Some(class) = wanted_class(job)?.filter(|class| *class != qube.class) {
        job.warn(format!(
            "'{name}' is of class {}, not {class}; only removing it can change that",
            qube.class
        ));
    }
    // A standalone does not remember its template.
    if let Some(wanted) = wanted_template(job)?
        && let Some(actual) = job
            .editor
            .properties(name)?
            .get("template")
            .filter(|actual| actual.value != wanted)
    {
        job.warn(format!(
            "'{name}' is based on '{}', not '{wanted}'; qvm.present leaves that to qvm.prefs",
            actual.value
        ));
    }
    Ok(())
}

fn create(job: &mut Job) -> Result<()> {
    let (editor, name) = (job.editor, job.name);
    let class = wanted_class(job)?.unwrap_or_else(|| "AppVM".to_owned());
    let label = job
        .params
        .text("label")?
        .with_context(|| format!("'{name}' cannot be created without a 'label'"))?;
    let template = wanted_template(job)?;
    let mut properties = first_properties(job)?;
    let image = root_image(job, &class)?;

    match &template {
        Some(template) if class == "StandaloneVM" => {
            editor.create_standalone(template, name)?;
            tools::copy_menus(job, template);
            properties.insert(0, ("label", label));
        }
        _ => editor.create(&class, name, &label, template.as_deref())?,
    }
    job.changed(name, Value::Null, &class);
    job.say_done("created");

    for (property, value) in properties {
        editor
            .set_property(name, property, &value)
            .with_context(|| format!("its {property} could not be set"))?;
    }
    if let Some(image) = image {
        tools::import_root(job, &image, job.params.get("root-move-from").is_some())
            .context("its root volume could not be filled")?;
    }
    Ok(())
}

fn first_properties(job: &Job) -> Result<Vec<(&'static str, String)>> {
    let flagged = |flags: &[&str], value: &str| {
        flags
            .iter()
            .any(|flag| job.has_flag(flag))
            .then(|| value.to_owned())
    };
    let properties = [
        ("memory", job.params.text("mem")?),
        ("vcpus", job.params.text("vcpus")?),
        ("virt_mode", flagged(&["hvm"], "hvm")),
        ("provides_network", flagged(&["net", "proxy"], "True")),
        ("netvm", flagged(&["net"], "")),
    ];
    Ok(properties
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect())
}

fn root_image(job: &Job, class: &str) -> Result<Option<String>> {
    let (copied, moved) = (
        job.params.text("root-copy-from")?,
        job.params.text("root-move-from")?,
    );
    ensure!(
        copied.is_none() || moved.is_none(),
        "give 'root-copy-from' or 'root-move-from', not both"
    );
    let Some(image) = copied.or(moved) else {
        return Ok(None);
    };
    ensure!(
        !matches!(class, "AppVM" | "DispVM"),
        "a qube of class {class} has no root volume of its own to fill"
    );
    // An earlier state may be the one that would make the file.
    ensure!(
        job.editor.is_dry_run() || Path::new(&image).exists(),
        "the root image {image} does not exist"
    );
    Ok(Some(image))
}

fn clone(job: &mut Job) -> Result<()> {
    let source = job.params.required_text("source")?;
    if job.editor.qube(job.name)?.is_some() {
        skip_existing(job);
        return Ok(());
    }
    let source = job.editor.existing(&source)?;
    ensure!(source.name != DOM0, "dom0 cannot be cloned");
    if job.has_flag("shutdown") && source.state != Power::Halted {
        power::stop(job, &source, Manner::Force)?;
    }
    job.editor.clone_qube(&source, job.name)?;
    tools::copy_menus(job, &source.name);
    job.changed(job.name, Value::Null, format!("clone of {}", source.name));
    job.say_done(format!("cloned from '{}'", source.name));
    Ok(())
}

fn absent(job: &mut Job) -> Result<()> {
    let Some(qube) = job.editor.qube(job.name)? else {
        job.skip(format!(
            "The VM with the name '{}' is already missing.",
            job.name
        ));
        return Ok(());
    };
    ensure!(qube.name != DOM0, "dom0 cannot be removed");
    if qube.state != Power::Halted {
        power::stop(job, &qube, Manner::Force)?;
    }
    if job.editor.is_dry_run() {
        warn_of_uses(job)?;
    }
    job.editor.remove(job.name)?;
    job.changed(job.name, qube.class, Value::Null);
    job.say_done("removed");
    Ok(())
}

/// Not a failure: trees often free a template with a `cmd.run`, which a dry run cannot follow.
fn warn_of_uses(job: &mut Job) -> Result<()> {
    let uses = job.editor.uses_of(job.name)?;
    if !uses.is_empty() {
        job.warn(format!(
            "'{}' cannot be removed while it is in use as {}",
            job.name,
            uses.join(", ")
        ));
    }
    Ok(())
}
