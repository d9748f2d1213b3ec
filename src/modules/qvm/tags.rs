//! A qube's tags.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::{Action, Job};

pub const TAGS: Action = Action {
    arguments: "add present del absent list",
    ..Action::new(
        "qvm.tags",
        "Add or remove a qube's tags, or list them",
        tags,
    )
};

fn tags(job: &mut Job) -> Result<()> {
    job.qube()?;
    let old = job.editor.tags(job.name)?;
    if job.only_lists(&["add", "present", "del", "absent"]) {
        job.say(old.join("\n"));
        return Ok(());
    }
    let add = [job.params.texts("add")?, job.params.texts("present")?].concat();
    let remove = [job.params.texts("del")?, job.params.texts("absent")?].concat();
    for tag in &add {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        ensure!(
            !tag.is_empty() && tag.bytes().all(allowed),
            "the tag '{tag}' may hold only letters, digits, '_' and '-'"
        );
    }

    let mut new = BTreeSet::from_iter(&old);
    for tag in add.iter().chain(&remove) {
        match (new.contains(tag), remove.contains(tag)) {
            (false, false) => {
                job.editor.add_tag(job.name, tag)?;
                new.insert(tag);
            }
            (true, true) => {
                job.editor.remove_tag(job.name, tag)?;
                new.remove(tag);
            }
            _ => continue,
        }
        job.record("old", old.clone());
        job.record("new", Vec::from_iter(new.iter().copied()));
    }
    if new.into_iter().eq(&old) {
        job.skip(format!("All requested tags already set: {}", old.join(",")));
    }
    Ok(())
}
