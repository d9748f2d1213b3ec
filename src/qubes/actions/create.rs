//! Creating and cloning qubes.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::power::{self, Manner};
use super::settings::Settings;
use super::{Action, QubeJob, programs};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::{Arguments, Keywords};
use crate::qubes::{DOM0, Power, Qube};

const CLASSES: [&str; 5] = ["AppVM", "DispVM", "StandaloneVM", "TemplateVM", "RemoteVM"];

arguments! {
    pub struct QubePresent {
        template: Option<String>,
        label: Option<String>,
        class: Option<String>,
        mem: Option<u32>,
        vcpus: Option<u32>,
        root_copy_from as "root-copy-from": Option<PathBuf>,
        root_move_from as "root-move-from": Option<PathBuf>,
        properties: Keywords,
    }
}

arguments! {
    pub struct PresentFlags {
        net: bool = false,
        proxy: bool = false,
        hvm: bool = false,
        hvm_template as "hvm-template": bool = false,
        standalone: bool = false,
    }
}

impl Action for QubePresent {
    const NAME: &str = "qvm.present";
    const SUMMARY: &str = "Create a qube unless one has this name";
    const CHANGES_KEY: Option<&str> = Some("qvm.create");
    const NEEDS_REHEARSAL: bool = true;
    type Flags = PresentFlags;

    fn check(&self) -> Result<()> {
        if let Some(class) = &self.class {
            ensure!(
                CLASSES.contains(&class.as_str()),
                "'{class}' is not a class of qube; there are {}",
                CLASSES.join(", ")
            );
        }
        ensure!(
            self.root_copy_from.is_none() || self.root_move_from.is_none(),
            "give 'root-copy-from' or 'root-move-from', not both"
        );
        self.settings().map(drop)
    }

    fn perform(&self, flags: &PresentFlags, job: &mut QubeJob) -> Result<()> {
        let class = match (flags.hvm_template, flags.standalone) {
            (true, _) => Some("TemplateVM"),
            (_, true) => Some("StandaloneVM"),
            _ => self.class.as_deref(),
        };
        match job.editor.qube(job.name)? {
            None => self.create(class.unwrap_or("AppVM"), flags, job),
            Some(qube) => {
                skip_existing(job, &qube, &self.settings()?)?;
                self.warn_of_differences(class, &qube, job)
            }
        }
    }
}

impl QubePresent {
    fn settings(&self) -> Result<Settings> {
        let given = [
            ("template", self.template.is_some()),
            ("label", self.label.is_some()),
            ("class", self.class.is_some()),
            ("mem", self.mem.is_some()),
            ("vcpus", self.vcpus.is_some()),
        ];
        Settings::read(&self.properties.0, Self::DECLARED, |name| {
            given.contains(&(name, true))
        })
    }

    fn template(&self) -> Option<&str> {
        self.template.as_deref().filter(|name| !name.is_empty())
    }

    fn warn_of_differences(
        &self,
        class: Option<&str>,
        qube: &Qube,
        job: &mut QubeJob,
    ) -> Result<()> {
        let name = job.name;
        if let Some(class) = class.filter(|class| *class != qube.class) {
            job.warn(format!(
                "'{name}' is of class {}, not {class}; only removing it can change that",
                qube.class
            ));
        }
        // A standalone does not remember its template.
        if let Some(wanted) = self.template()
            && let Some(actual) = job.editor.properties(name)?.get("template")
            && actual.value != wanted
        {
            job.warn(format!(
                "'{name}' is based on '{}', not '{wanted}'; qvm.present leaves that to qvm.prefs",
                actual.value
            ));
        }
        Ok(())
    }

    fn create(&self, class: &str, flags: &PresentFlags, job: &mut QubeJob) -> Result<()> {
        let (editor, name) = (job.editor, job.name);
        let label = self.label.as_deref();
        let label =
            label.with_context(|| format!("'{name}' cannot be created without a 'label'"))?;
        let image = self.root_image(class, job)?;
        match self.template() {
            Some(template) if class == "StandaloneVM" => {
                editor.create_standalone(template, name)?;
                programs::copy_menus(job, template);
                editor.set_property(name, "label", Some(label))?;
            }
            template => editor.create(class, name, label, template)?,
        }
        job.changed(name, Value::Null, class);
        if class != "TemplateVM" {
            job.particular("template", self.template().unwrap_or("the default"));
        }
        job.particular("label", label);
        job.say_done("created");

        let first_properties = [
            ("memory", self.mem.map(|mem| mem.to_string())),
            ("vcpus", self.vcpus.map(|vcpus| vcpus.to_string())),
            ("virt_mode", flags.hvm.then(|| "hvm".into())),
            (
                "provides_network",
                (flags.net || flags.proxy).then(|| "True".into()),
            ),
            ("netvm", flags.net.then(String::new)),
        ];
        for (property, value) in first_properties.iter().filter(|(_, value)| value.is_some()) {
            editor
                .set_property(name, property, value.as_deref())
                .with_context(|| format!("cannot set {property}"))?;
        }
        self.settings()?.apply(job)?;
        if let Some((image, permit)) = image.zip(editor.permit()) {
            programs::import_root(permit, name, image)
                .context("its root volume could not be filled")?;
            job.notes.spent_image.clone_from(&self.root_move_from);
        }
        Ok(())
    }

    fn root_image(&self, class: &str, job: &QubeJob) -> Result<Option<&PathBuf>> {
        let image = self
            .root_copy_from
            .as_ref()
            .or(self.root_move_from.as_ref());
        if let Some(image) = image {
            ensure!(
                !matches!(class, "AppVM" | "DispVM"),
                "a qube of class {class} has no root volume of its own to fill"
            );
            if !image.exists() {
                let image = image.display();
                (job.editor).obstruct(format!("the root image {image} does not exist"))?;
            }
        }
        Ok(image)
    }
}

fn skip_existing(job: &mut QubeJob, qube: &Qube, settings: &Settings) -> Result<()> {
    job.skip(format!("A VM with the name '{}' already exists.", job.name));
    settings.hold_against(job, qube)
}

arguments! {
    pub struct QubeCloned {
        source: String,
        properties: Keywords,
    }
    unsupported ["path"] "since Qubes 4.0 a qube's disks are in a storage pool, not in a directory";
}

arguments! {
    pub struct ClonedFlags { shutdown: bool = false }
    ignored ["force-root"] "root needs no permission to clone";
}

impl QubeCloned {
    fn settings(&self) -> Result<Settings> {
        Settings::read(&self.properties.0, Self::DECLARED, |name| name == "source")
    }
}

impl Action for QubeCloned {
    const NAME: &str = "qvm.clone";
    const SUMMARY: &str = "Clone a qube unless one has this name";
    const NEEDS_REHEARSAL: bool = true;
    type Flags = ClonedFlags;

    fn check(&self) -> Result<()> {
        ensure!(self.source != DOM0, "dom0 cannot be cloned");
        self.settings().map(drop)
    }

    fn perform(&self, flags: &ClonedFlags, job: &mut QubeJob) -> Result<()> {
        if let Some(qube) = job.editor.qube(job.name)? {
            return skip_existing(job, &qube, &self.settings()?);
        }
        let source = job.editor.existing(&self.source)?;
        if flags.shutdown && source.state != Power::Halted {
            power::stop(job, &source, Manner::DespiteClients)?;
        }
        job.editor.clone_qube(&source, job.name)?;
        programs::copy_menus(job, &source.name);
        job.changed(job.name, Value::Null, format!("clone of {}", source.name));
        job.say_done(format!("cloned from '{}'", source.name));
        self.settings()?.apply(job)
    }
}
