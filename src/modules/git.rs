//! `git.*`.

use crate::data::arguments::DeclaredLater;
use crate::data::{Map, Value};
use crate::engine::Function;
use crate::function;
use crate::system::git::{self, Git, GitConfiguration, GitLogin, GitRemote, GitUser};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "git.version", "The version of git.", (), |_| Ok(Git::new(None, &GitUser::default())?.read(&["--version"])?.split(' ').nth(2).into())),
    function!(Host, "git.revision", "The commit that a revision names.", (cwd: String, rev: String = "HEAD", short: bool = false, user: GitUser), |_| {
        let form = if short { "--short" } else { "--verify" };
        Ok(Git::new(Some(&cwd), &user)?.read(&["rev-parse", form, "--end-of-options", &rev])?.into())
    }),
    function!(Host, "git.current_branch", "The branch that is checked out.", (cwd: String, user: GitUser), |_| {
        Ok(Git::new(Some(&cwd), &user)?.read(&["rev-parse", "--abbrev-ref", "HEAD"])?.into())
    }),
    function!(Host, "git.list_branches", "The local branches.", (cwd: String, user: GitUser), |_| Ok(Git::new(Some(&cwd), &user)?.refs("heads")?.into())),
    function!(Host, "git.list_tags", "The tags.", (cwd: String, user: GitUser), |_| Ok(Git::new(Some(&cwd), &user)?.refs("tags")?.into())),
    function!(Host, "git.remote_refs", "A remote repository's references and their commits.", (url: String, _user: DeclaredLater, login: GitLogin, who: GitUser), |machine| {
        let remote = GitRemote::new(machine, &url, &who, &login)?;
        Ok(Map::from_iter(Git::new(None, &who)?.talking_to(&remote).remote_refs(&remote.url)?).into())
    }).reading_sources(),
    function!(Changing, "git.clone", "Clones a repository into `cwd`.", (cwd: String, url: String, _user: DeclaredLater, login: GitLogin, who: GitUser), |machine, permit| {
        git::clone(permit, &GitRemote::new(machine, &url, &who, &login)?, &who, &cwd, &[]).map(|()| true.into())
    }).reading_sources(),
    function!(Host, "git.config_get", "A configuration value, or all of a key's.",
        (key: String, cwd: Option<String>, _user: DeclaredLater, global: bool = false, all: bool = false, who: GitUser), |_| {
        let mut values = GitConfiguration::new(global, ("cwd", cwd.as_deref()), &who)?.get(&key)?;
        Ok(if all && !values.is_empty() { values.into() } else { values.pop().into() })
    }),
    function!(Changing, "git.config_set", "Sets a configuration value.",
        (key: String, value: String, cwd: Option<String>, _user: DeclaredLater, global: bool = false, who: GitUser), |_, permit| {
        let values = [value];
        GitConfiguration::new(global, ("cwd", cwd.as_deref()), &who)?.set(permit, &key, &values).map(|()| Value::from_iter(values))
    }),
    function!(Changing, "git.config_unset", "Removes a key, or those of its values that match.",
        (key: String, value_regex: Option<String>, cwd: Option<String>, _user: DeclaredLater, global: bool = false, all: bool = false, who: GitUser), |_, permit| {
        let configuration = GitConfiguration::new(global, ("cwd", cwd.as_deref()), &who)?;
        let matching = configuration.find(&format!("^{key}$"), value_regex.as_deref())?;
        anyhow::ensure!(!matching.is_empty(), "Key '{key}' does not exist");
        anyhow::ensure!(all || matching.values().all(|values| values.len() == 1), "Multiple values exist for key '{key}', and 'all' is not set");
        configuration.unset(permit, &key, value_regex.as_deref()).map(|()| true.into())
    }),
];
