//! A dry run that is kept, for somebody to look at and then apply.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::load::SlsChoice;
use super::{apply, applying};
use crate::data::arguments::{Arguments, CommaList, FromValue};
use crate::data::{Map, Value, secrets, yaml};
use crate::engine::{Execution, PillarSource, RunArguments, Session};
use crate::map;
use crate::system::{Mode, atomic, disk};

const VERSION: i64 = 1;

/// The requests by name, in a file for root alone, since they hold `pillar=` and diffs.
pub struct Requests {
    path: PathBuf,
    by_name: Map,
}

impl Requests {
    pub fn read(session: &Session) -> Result<Self> {
        ensure!(
            matches!(session.pillar_source(), PillarSource::Roots { .. }),
            "a target that kept a request could choose its own states, so only dom0 keeps any; \
             for qubes, use `qubesctl plan --save`"
        );
        let directory = session.config().text("cachedir").unwrap_or_default();
        let path = Path::new(&directory).join("state-requests.yaml");
        let by_name = Self::parse(&path).with_context(|| {
            format!("cannot read {}; remove it to start afresh", path.display())
        })?;
        for request in by_name.values() {
            let pillar = request
                .get("kwargs")
                .and_then(|it| it.get("pillar")?.as_map());
            pillar.into_iter().for_each(secrets::note_pillar);
        }
        Ok(Self { path, by_name })
    }

    fn parse(path: &Path) -> Result<Map> {
        let stored = match disk::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Map::new()),
            read => yaml::parse(&String::from_utf8(read?)?)?,
        };
        match (stored.get("version"), stored.get("requests")) {
            (Some(Value::Int(VERSION)), Some(Value::Map(requests))) => Ok(requests.clone()),
            _ => bail!("it is not a list of requests of version {VERSION}"),
        }
    }

    /// A dry run holds `function` back, and gives what stands for its value.
    fn save(self, session: &Session, function: &str) -> Result<Value> {
        let Some(permit) = session.permit() else {
            return Ok(session.hold(function));
        };
        if self.by_name.is_empty() {
            disk::remove(permit, &self.path)?;
        } else {
            let stored = map! { "version" => VERSION, "requests" => self.by_name };
            let text = yaml::dump(
                &stored.into(),
                yaml::YamlLayout {
                    sort_keys: false,
                    ..Default::default()
                },
            )?;
            disk::create_dir_all(permit, self.path.parent().unwrap_or(&self.path), 0o755)?;
            atomic::write(permit, &self.path, text.as_bytes(), 0o600)?;
        }
        Ok(true.into())
    }

    pub fn show(mut self, name: Option<String>) -> Result<Value> {
        match name {
            None => Ok(self.by_name.into()),
            Some(name) => self
                .by_name
                .remove(&name)
                .with_context(|| format!("there is no request '{name}'")),
        }
    }

    pub fn clear(mut self, session: &Session, name: Option<String>) -> Result<Value> {
        match name {
            _ if self.by_name.is_empty() => return Ok(true.into()),
            Some(name) if self.by_name.remove(&name).is_none() => return Ok(false.into()),
            Some(_) => {}
            None => self.by_name = Map::new(),
        }
        self.save(session, "state.clear_request")
    }

    pub fn add(
        mut self,
        session: &Session,
        name: String,
        mods: &[String],
        run: &RunArguments,
    ) -> Result<Execution> {
        let tried = apply_named(&session.dry(), mods, run)?;
        if let Some(report) = tried.answer.report() {
            let mods = (!mods.is_empty()).then(|| mods.join(","));
            let request =
                map! { "test_run" => report.to_value(), "mods" => mods, "kwargs" => run.choices() };
            self.by_name.insert(name, request);
            self.save(session, "state.request")?;
        }
        Ok(tried)
    }

    /// The request is used up only by a real run.
    pub fn run(mut self, session: &Session, name: &str, run: &RunArguments) -> Result<Execution> {
        let Some(request) = self.by_name.remove(name) else {
            session.observer().warning(&format!(
                "there is no request '{name}', so nothing was applied"
            ));
            return Ok(Value::from(Map::new()).into());
        };
        let mut options = request
            .get("kwargs")
            .and_then(Value::as_map)
            .cloned()
            .unwrap_or_default();
        options.extend(run.choices());
        options.insert("test", run.mode().map(|mode| mode == Mode::Dry));
        options.insert("terse", run.terse);
        let mods = match request.get("mods").filter(|mods| mods.is_true()) {
            Some(mods) => CommaList::from_value("mods", mods)?.0,
            None => Vec::new(),
        };
        let done = apply_named(session, &mods, &RunArguments::parse(&options.into())?)?;
        if done
            .answer
            .report()
            .is_some_and(|report| report.mode == Mode::Real)
            && let Err(error) = self.save(session, "state.run_request")
        {
            session
                .observer()
                .warning(&format!("the request could not be removed: {error:#}"));
        }
        Ok(done)
    }
}

fn apply_named(session: &Session, mods: &[String], run: &RunArguments) -> Result<Execution> {
    applying(session, run, |session| {
        apply::chosen(session, run, SlsChoice::named_or_highstate(mods))
    })
}
