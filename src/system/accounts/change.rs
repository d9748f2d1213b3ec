//! Changing accounts, through shadow's tools.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{GECOS_FIELDS, group, user};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::{CommaList, FromValue, Truthy};
use crate::system::disk::{self, Fence, LastLink};
use crate::system::process::Program;
use crate::system::{Permit, Purpose};

/// Runs one of shadow's tools on a user or group.
pub fn change(permit: Permit, tool: &str, options: &[impl AsRef<str>], name: &str) -> Result<()> {
    let program = Program::new(tool).args(options.iter().map(AsRef::as_ref));
    program.args(["--", name]).output(permit).map(drop)
}

/// Like [`change`], for what makes the tool create, move, give away or remove a home as root.
pub fn change_with_home(
    permit: Permit,
    tool: &str,
    options: &[impl AsRef<str>],
    name: &str,
    new_home: Option<&str>,
) -> Result<()> {
    let (present, mut fence) = (user(name)?.map(|user| user.home), Fence::default());
    let homes = present
        .as_deref()
        .into_iter()
        .chain(new_home)
        .map(Path::new);
    for home in homes.filter(|home| home.is_absolute()) {
        disk::check(home, LastLink::Follow)?;
        // Inside a home the tools follow no link themselves.
        fence.around(home.parent().unwrap_or(home), LastLink::Follow)?;
    }
    let program = Program::new(tool).args(options.iter().map(AsRef::as_ref));
    program
        .args(["--", name])
        .fenced(fence)
        .output(permit)
        .map(drop)
}

fn chosen<const N: usize>(flags: [(&str, bool); N]) -> impl Iterator<Item = String> {
    let wanted = flags.into_iter().filter(|(_, is_wanted)| *is_wanted);
    wanted.map(|(flag, _)| flag.to_owned())
}

arguments! {
    /// The parts of the comment field.
    pub struct Gecos {
        fullname: Option<String>,
        roomnumber: Option<String>,
        workphone: Option<String>,
        homephone: Option<String>,
        other: Option<String>,
    }
}

impl Gecos {
    /// In the order of [`GECOS_FIELDS`].
    pub fn parts(&self) -> [Option<&String>; 5] {
        [
            &self.fullname,
            &self.roomnumber,
            &self.workphone,
            &self.homephone,
            &self.other,
        ]
        .map(Option::as_ref)
    }

    /// The whole field: `current`, with the parts that are given.
    pub fn over(&self, mut current: [String; 5]) -> Result<String> {
        for ((field, given), part) in GECOS_FIELDS.into_iter().zip(self.parts()).zip(&mut current) {
            if let Some(text) = given {
                ensure!(
                    field == "other" || !text.contains(','),
                    "Unsupported char ',' in {text}"
                );
                part.clone_from(text);
            }
        }
        Ok(current.join(",").trim_end_matches(',').to_owned())
    }
}

arguments! {
    pub struct UserSettings {
        uid: Option<u32>,
        /// A number or a name.
        gid: Option<String>,
        groups: Option<CommaList>,
        home: Truthy<String>,
        shell: Truthy<String>,
        unique: bool = true,
        system: bool = false,
        gecos: Gecos,
        createhome: bool = true,
        nologinit: bool = false,
        usergroup: Option<bool>,
    }
    ignored ["local"] "only the local accounts are managed";
    ignored ["loginclass"] "only BSD has login classes";
}

/// `groups` stands for those of `settings`.
pub fn add_user(
    permit: Permit,
    name: &str,
    settings: &UserSettings,
    groups: &[String],
) -> Result<()> {
    let mut options = vec![format!(
        "--comment={}",
        settings.gecos.over(Default::default())?
    )];
    let gid = settings.gid.clone().filter(|gid| !gid.is_empty());
    // useradd refuses to make the user's own group when it exists.
    let joins_own = settings.usergroup == Some(true) || groups.iter().any(|group| group == name);
    if gid.is_none() && joins_own {
        options.push(match group(name)? {
            Some(_) => format!("--gid={name}"),
            None => "--user-group".to_owned(),
        });
    }
    for (option, value) in [
        ("--shell", settings.shell.0.clone()),
        ("--uid", settings.uid.map(|uid| uid.to_string())),
        ("--gid", gid),
        ("--home-dir", settings.home.0.clone()),
        ("--groups", (!groups.is_empty()).then(|| groups.join(","))),
    ] {
        options.extend(value.map(|value| format!("{option}={value}")));
    }
    options.extend(chosen([
        ("--no-user-group", settings.usergroup == Some(false)),
        ("--create-home", settings.createhome),
        ("--no-create-home", !settings.createhome),
        ("--no-log-init", settings.nologinit),
        ("--non-unique", !settings.unique),
        ("--system", settings.system),
    ]));
    change_with_home(
        permit,
        "useradd",
        &options,
        name,
        settings.home.0.as_deref(),
    )
}

pub fn delete_user(permit: Permit, name: &str, with_home: bool, force: bool) -> Result<()> {
    let options = Vec::from_iter(chosen([("--remove", with_home), ("--force", force)]));
    match with_home {
        true => change_with_home(permit, "userdel", &options, name, None),
        false => change(permit, "userdel", &options, name),
    }
}

/// What can stand in the password field of /etc/shadow.
pub struct PasswordHash(pub String);

impl FromValue for PasswordHash {
    const TYPE_NAME: &'static str = "text";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let hash = String::from_value(name, value)?;
        // A YAML block ends in a line break.
        let hash = hash.trim_end_matches('\n');
        ensure!(
            !hash.contains([':', '\n']),
            "a password hash cannot hold a colon or a line break"
        );
        Ok(Self(hash.to_owned()))
    }
}

/// The hash goes through standard input, since anybody can read a command line.
pub fn set_password_hash(permit: Permit, name: &str, hash: &PasswordHash) -> Result<()> {
    ensure!(
        !name.contains([':', '\n']),
        "{name:?} is not the name of a user"
    );
    let chpasswd = Program::new("chpasswd").arg("--encrypted");
    chpasswd
        .stdin(format!("{name}:{}\n", hash.0))
        .output(permit)
        .map(drop)
}

/// `scheme` is crypt's number for it: 1 for MD5, 5 for SHA-256, 6 for SHA-512.
pub fn hash_password(password: &str, scheme: u8, salt: Option<&str>) -> Result<PasswordHash> {
    ensure!(
        !password.contains('\n'),
        "a password cannot hold a line break"
    );
    let openssl = Program::new("openssl")
        .args(["passwd", &format!("-{scheme}"), "-stdin"])
        .args(salt.into_iter().flat_map(|salt| ["-salt", salt]))
        .stdin(format!("{password}\n"));
    let hash = openssl
        .output(Purpose::Look)
        .context("hashing a password needs openssl")?;
    Ok(PasswordHash(hash.trim().to_owned()))
}

arguments! {
    pub struct GroupNumber {
        gid: Option<u32>,
        non_unique: bool = false,
    }
}

impl GroupNumber {
    fn options(&self) -> Vec<String> {
        let mut options = Vec::from_iter(self.gid.map(|gid| format!("--gid={gid}")));
        options.extend(chosen([(
            "--non-unique",
            self.gid.is_some() && self.non_unique,
        )]));
        options
    }
}

pub fn add_group(permit: Permit, name: &str, number: &GroupNumber, system: bool) -> Result<()> {
    let mut options = number.options();
    options.extend(chosen([("--system", system)]));
    change(permit, "groupadd", &options, name)
}

pub fn renumber_group(permit: Permit, name: &str, number: &GroupNumber) -> Result<()> {
    change(permit, "groupmod", &number.options(), name)
}

pub fn delete_group(permit: Permit, name: &str) -> Result<()> {
    change(permit, "groupdel", &[] as &[&str], name)
}

pub fn set_member(permit: Permit, group: &str, user: &str, is_member: bool) -> Result<()> {
    let action = if is_member { "--add" } else { "--delete" };
    change(permit, "gpasswd", &[action, user], group)
}

pub fn set_members(permit: Permit, group: &str, members: &[String]) -> Result<()> {
    change(permit, "gpasswd", &["--members", &members.join(",")], group)
}
