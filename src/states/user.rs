//! `user.present` and `user.absent`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::group::attribute_list;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, Params, State, StateCall};
use crate::modules::user;
use crate::system::accounts::{self, GECOS_FIELDS, User};
use crate::system::process::Program;

pub const STATES: &[State] = &[
    State::host(
        "user.present",
        "Creates a user, and sets its groups, home, shell and password.",
        "uid gid usergroup groups optional_groups remove_groups home createhome persist_home password hash_password \
         enforce_password empty_password password_lock shell unique system fullname roomnumber workphone homephone other \
         date mindays maxdays inactdays warndays expire nologinit allow_uid_change allow_gid_change",
        present,
    )
    .unsupported("local"),
    State::host("user.absent", "Removes a user.", "purge force", absent).unsupported("local"),
];

const REDACTED: &str = "XXX-REDACTED-XXX";
/// The argument and the option of `chage` for each field of `Shadow::aging`.
const AGING: [(&str, &str); 6] = [
    ("date", "--lastday"),
    ("mindays", "--mindays"),
    ("maxdays", "--maxdays"),
    ("warndays", "--warndays"),
    ("inactdays", "--inactive"),
    ("expire", "--expiredate"),
];

/// The user that a state describes.
struct Desired<'a> {
    name: &'a str,
    params: &'a Params,
    /// Those of `groups` and `optional_groups` that exist.
    groups: Vec<String>,
    /// Those of `groups` that do not.
    missing_groups: Vec<String>,
    hash: Option<String>,
}

impl<'a> Desired<'a> {
    fn read(call: &'a StateCall) -> Result<Self> {
        let params = &call.params;
        user::gecos(params, Default::default())?;
        let all_groups = accounts::groups()?;
        let exists = |name: &String| all_groups.iter().any(|group| group.name == *name);
        let (mut groups, missing_groups): (Vec<_>, _) =
            params.texts("groups")?.into_iter().partition(exists);
        groups.extend(params.texts("optional_groups")?.into_iter().filter(exists));
        let mut hash = params
            .text("password")?
            .filter(|text| !text.is_empty() && !params.flag("empty_password", false));
        if params.flag("hash_password", false) {
            hash = hash
                .map(|password| hash_password(&call.name, &password))
                .transpose()?;
        }
        Ok(Self {
            name: &call.name,
            params,
            groups,
            missing_groups,
            hash,
        })
    }

    /// What differs, under Salt's names, with the wanted values.
    fn differences(&self, user: &User) -> Result<Map> {
        let params = self.params;
        let mut found = Map::new();
        if let Some(uid) = params.int("uid")?.filter(|&uid| uid != i64::from(user.uid)) {
            found.insert("uid", uid);
        }
        // Read afresh, since creating the user may have created its group.
        let all_groups = accounts::groups()?;
        let number_of = |name: &str| {
            all_groups
                .iter()
                .find(|group| group.name == name)
                .map(|group| group.gid)
        };
        let own_group = params.flag("usergroup", false) && number_of(self.name).is_some();
        let group = if own_group {
            Some(self.name.to_owned())
        } else {
            params.text("gid")?
        };
        let gid = group.as_ref().map_or(Some(user.gid), |group| {
            group.parse().ok().or_else(|| number_of(group))
        });
        if gid != Some(user.gid) {
            found.insert("gid", group);
        }

        // The primary group, old or new, is not counted among the others.
        let is_secondary = |name: &String| ![gid, Some(user.gid)].contains(&number_of(name));
        let current = BTreeSet::from_iter(user.groups()?.into_iter().filter(is_secondary));
        let mut wanted = BTreeSet::from_iter(self.groups.clone().into_iter().filter(is_secondary));
        let lists_groups =
            params.get("groups").is_some() || !params.list("optional_groups").is_empty();
        if !lists_groups || !params.flag("remove_groups", true) {
            wanted.extend(current.iter().cloned());
        }
        if wanted != current {
            found.insert("groups", Value::from_iter(wanted));
        }

        let home = params.text("home")?.unwrap_or_else(|| user.home.clone());
        if home != user.home {
            found.insert("home", &home);
        }
        if params.flag("createhome", true) && !Path::new(&home).is_dir() {
            found.insert("homeDoesNotExist", home);
        }
        if let Some(shell) = params.text("shell")?.filter(|shell| *shell != user.shell) {
            found.insert("shell", shell);
        }
        found.extend(self.password_differences(params.flag("enforce_password", true))?);
        for (field, current) in GECOS_FIELDS.into_iter().zip(&user.gecos) {
            found.extend(
                params
                    .text(field)?
                    .filter(|text| text != current)
                    .map(|text| (field, text)),
            );
        }
        Ok(found)
    }

    fn password_differences(&self, enforce: bool) -> Result<Map> {
        let (params, shadow) = (self.params, accounts::shadow(self.name)?);
        let mut found = Map::new();
        let lock = params.get("password_lock").map(Value::is_true);
        // The mark of a lock that the state asks for is no part of the hash.
        let unlocked = shadow
            .hash
            .strip_prefix('!')
            .filter(|_| lock == Some(true))
            .unwrap_or(&shadow.hash);
        let has_none = ["!", "!!"].contains(&shadow.hash.as_str());
        if self
            .hash
            .as_ref()
            .is_some_and(|hash| (enforce || has_none) && *hash != shadow.hash && hash != unlocked)
        {
            found.insert("passwd", REDACTED);
        }
        if params.flag("empty_password", false) && !unlocked.is_empty() {
            found.insert("empty_password", true);
        }
        for ((argument, _), current) in AGING.into_iter().zip(shadow.aging) {
            found.extend(
                params
                    .int(argument)?
                    .filter(|&days| days != current)
                    .map(|days| (argument, days)),
            );
        }
        found.extend(
            lock.filter(|&lock| lock != shadow.hash.starts_with('!'))
                .map(|lock| ("password_lock", lock)),
        );
        Ok(found)
    }

    fn change_account(&self, user: &User, wanted: &Params) -> Result<()> {
        let mut options = Vec::new();
        for argument in ["uid", "gid", "home", "shell"] {
            options.extend(
                wanted
                    .text(argument)?
                    .map(|value| format!("--{argument}={value}")),
            );
        }
        if wanted.get("groups").is_some() {
            options.extend(["--groups".to_owned(), wanted.texts("groups")?.join(",")]);
        }
        if wanted.get("home").is_some() && self.params.flag("persist_home", false) {
            options.push("--move-home".to_owned());
        }
        if wanted.get("uid").is_some() && !self.params.flag("unique", true) {
            options.push("--non-unique".to_owned());
        }
        if GECOS_FIELDS.iter().any(|field| wanted.get(field).is_some()) {
            options.extend([
                "--comment".to_owned(),
                user::gecos(wanted, user.gecos.clone())?,
            ]);
        }
        if !options.is_empty() {
            accounts::change("usermod", &options, self.name)?;
        }
        if let Some(home) = wanted
            .text("homeDoesNotExist")?
            .filter(|home| !Path::new(home).is_dir())
        {
            let owner = existing(self.name)?;
            std::fs::create_dir_all(&home)
                .and_then(|()| std::os::unix::fs::chown(&home, Some(owner.uid), Some(owner.gid)))
                .with_context(|| format!("cannot create {home}"))?;
        }
        self.change_password(wanted)
    }

    fn change_password(&self, wanted: &Params) -> Result<()> {
        if let Some(hash) = self
            .hash
            .as_ref()
            .filter(|_| wanted.get("passwd").is_some())
        {
            accounts::set_password_hash(self.name, hash)?;
        }
        if wanted.get("empty_password").is_some() {
            accounts::change("passwd", &["--delete"], self.name)?;
        }
        // A new hash undoes a lock and sets the date of the last change, so look again.
        let wanted = Params::from(self.password_differences(false)?);
        if let Some(lock) = wanted.get("password_lock") {
            accounts::change(
                "usermod",
                &[if lock.is_true() { "--lock" } else { "--unlock" }],
                self.name,
            )?;
        }
        for (argument, option) in AGING {
            if let Some(days) = wanted.text(argument)? {
                accounts::change("chage", &[option, &days], self.name)?;
            }
        }
        Ok(())
    }

    /// A tool may succeed and change nothing, as `usermod --unlock` does without a password.
    fn verify(&self) -> Result<()> {
        let remaining = self.differences(&existing(self.name)?)?;
        if !remaining.is_empty() {
            bail!(
                "These values could not be changed: {}",
                Value::Map(remaining)
            );
        }
        Ok(())
    }
}

/// SHA-512, with the salt of the present hash so that the same password gives the same hash.
fn hash_password(name: &str, password: &str) -> Result<String> {
    if password.contains('\n') {
        bail!("a password cannot hold a line break");
    }
    let current = accounts::shadow(name)?.hash;
    let salt = current
        .trim_start_matches('!')
        .strip_prefix("$6$")
        .and_then(|rest| rest.rsplit_once('$'));
    let openssl = Program::new("openssl")
        .args(["passwd", "-6", "-stdin"])
        .stdin(format!("{password}\n"));
    let hash = openssl
        .args(salt.into_iter().flat_map(|(salt, _)| ["-salt", salt]))
        .output(crate::system::Permit::unconverted());
    Ok(hash
        .context("'hash_password' needs openssl")?
        .trim()
        .to_owned())
}

fn existing(name: &str) -> Result<User> {
    accounts::user(name)?.with_context(|| format!("User {name} is not in /etc/passwd"))
}

fn present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let desired = Desired::read(call)?;
    if !desired.missing_groups.is_empty() && !call.test {
        bail!(
            "The following group(s) are not present: {}",
            desired.missing_groups.join(",")
        );
    }
    match accounts::user(&call.name)? {
        Some(user) => update(call, &desired, &user),
        None => create(call, &desired),
    }
}

fn create(call: &StateCall, desired: &Desired) -> Result<Outcome> {
    let name = &call.name;
    if call.test {
        let pending = match desired.missing_groups.as_slice() {
            [] => String::new(),
            groups => format!(" (pending groups: {})", groups.join(",")),
        };
        return Ok(Outcome::would_change(
            format!("User {name} set to be added{pending}"),
            Map::new(),
        ));
    }
    user::add(name, &call.params, &desired.groups)
        .with_context(|| format!("Failed to create new user {name}"))?;
    let mut changes = user::describe(&existing(name)?)?;
    if !call.params.flag("createhome", true) {
        changes.insert("home", "");
    }
    changes.extend(desired.hash.as_ref().map(|_| ("password", REDACTED)));
    changes.extend(
        call.params
            .flag("empty_password", false)
            .then_some(("password", "")),
    );
    changes.extend(
        AGING
            .into_iter()
            .filter_map(|(argument, _)| Some((argument, call.params.get(argument)?))),
    );
    let result = desired
        .password_differences(true)
        .and_then(|wanted| desired.change_password(&wanted.into()));
    Ok(match result.and_then(|()| desired.verify()) {
        Ok(()) => Outcome::changed(format!("New user {name} created"), changes),
        Err(error) => {
            Outcome::from(error.context(format!("User {name} created, but not as asked")))
                .with_changes(changes)
        }
    })
}

fn update(call: &StateCall, desired: &Desired, user: &User) -> Result<Outcome> {
    let name = &call.name;
    let mut wanted = desired.differences(user)?;
    for (id, current) in [("uid", user.uid), ("gid", user.gid)] {
        if let Some(new) = wanted
            .get(id)
            .filter(|_| !call.params.flag(&format!("allow_{id}_change"), false))
        {
            bail!(
                "Changing {id} ({current} -> {new}) not permitted, set allow_{id}_change to True to force this change. \
                 Note that this will not change file ownership."
            );
        }
    }
    if !desired.missing_groups.is_empty() {
        wanted.insert(
            "groups (pending creation)",
            desired.missing_groups.join(","),
        );
    }
    if wanted.is_empty() {
        return Ok(Outcome::unchanged(format!(
            "User {name} is present and up to date"
        )));
    }
    if call.test {
        return Ok(Outcome::would_change(
            attribute_list("user", &wanted),
            Map::new(),
        ));
    }

    let look = || {
        anyhow::Ok([
            user::describe(&existing(name)?)?,
            user::describe_shadow(name)?,
        ])
    };
    let (before, wanted) = (look()?, Params::from(wanted));
    let result = desired
        .change_account(user, &wanted)
        .and_then(|()| desired.verify());
    let mut changes = Map::new();
    for (old, new) in before.iter().zip(look()?) {
        changes.extend(
            new.into_iter()
                .filter(|(key, value)| old.lookup(key) != Some(value)),
        );
    }
    if let Some(hash) = changes.get_mut("passwd") {
        *hash = REDACTED.into();
    }
    changes.extend(
        wanted
            .get("homeDoesNotExist")
            .filter(|_| result.is_ok())
            .map(|home| ("home", home)),
    );
    Ok(result
        .map_or_else(Outcome::from, |()| {
            Outcome::unchanged(format!("Updated user {name}"))
        })
        .with_changes(changes))
}

fn absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let name = &call.name;
    let Some(user) = accounts::user(name)? else {
        return Ok(Outcome::unchanged(format!("User {name} is not present")));
    };
    if call.test {
        return Ok(Outcome::would_change(
            format!("User {name} set for removal"),
            Map::new(),
        ));
    }
    let groups = user.groups()?;
    user::delete(
        name,
        call.params.flag("purge", false),
        call.params.flag("force", false),
    )
    .with_context(|| format!("Failed to remove user {name}"))?;
    let remaining = accounts::groups()?;
    let gone = groups
        .iter()
        .filter(|name| remaining.iter().all(|group| group.name != **name));
    let changes = gone
        .map(|group| format!("{group} group"))
        .chain([name.clone()])
        .map(|key| (key, "removed"));
    Ok(Outcome::changed(
        format!("Removed user {name}"),
        changes.collect(),
    ))
}
