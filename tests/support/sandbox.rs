//! A throw-away simulated Qubes host for end-to-end tests. docs/sandbox.md describes the host.
//!
//! ```ignore
//! #[path = "../support/sandbox.rs"]
//! mod sandbox;
//!
//! let host = Sandbox::new();
//! host.write("/srv/salt/hello.sls", "/etc/hello:\n  file.managed: []\n");
//! let run = host.run("qubesctl --skip-dom0 --targets debian-12 state.sls hello");
//! assert_eq!(run.code, 0, "{run}");
//! host.in_qube("vault", "test -f /etc/hello").ok();
//! ```
//!
//! Each `run` is one life of the host: it starts with every qube halted. Disks and settings last,
//! and so does all of dom0 but its `/run`. To look at power states, do so within one script.
//!
//! A test that needs more than an ordinary user's Debian never returns early. It is marked
//! `#[cfg_attr(lacks = "root", ignore = "needs root")]`, and `build.rs` lists the other needs.
#![allow(dead_code)] // Each test binary uses a part.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, thread};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_qubesctl-sandbox");
/// A script that takes longer is killed, so that a hang fails its test.
const TIME_LIMIT_SECONDS: &str = "180";

pub struct Sandbox {
    scratch: TempDir,
}

/// What a script did. It prints whole, for use in assertion messages.
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Its Admin API calls, each as `METHOD+ARG QUBE ["PAYLOAD"] -> ok | ErrorType | EMPTY | HANG`.
    pub calls: Vec<String>,
}

/// A tiny package. It installs `/usr/share/NAME/version`, which holds its version.
#[derive(Clone, Copy)]
pub struct Package<'a> {
    name: &'a str,
    version: &'a str,
    depends: Option<&'a str>,
    recommends: Option<&'a str>,
    obsoletes: Option<&'a str>,
    script: Option<&'a str>,
}

impl Sandbox {
    /// The stock R4.3 host.
    pub fn new() -> Self {
        Self::with_host("")
    }

    /// A host from a YAML description, such as `release: "4.2"`.
    pub fn with_host(description: &str) -> Self {
        let scratch = scratch_directory();
        let file = scratch.path().join("host.yaml");
        fs::write(&file, description).unwrap();
        let sandbox = Self { scratch };
        let output = Command::new(PROGRAM)
            .arg("init")
            .arg(sandbox.directory())
            .arg("--host")
            .arg(file)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        sandbox
    }

    pub fn directory(&self) -> PathBuf {
        self.scratch.path().join("host")
    }

    /// Where a file that was written in dom0 is kept. Use it between runs only.
    pub fn dom0_path(&self, path: &str) -> PathBuf {
        let relative = Path::new(path).strip_prefix("/").expect("an absolute path");
        let is_system = ["usr", "etc", "var"]
            .iter()
            .any(|part| relative.starts_with(part));
        self.directory()
            .join(if is_system { "dom0" } else { "dom0/rest" })
            .join(relative)
    }

    /// Writes a file into dom0, with its directories. One that starts with `#!/` is executable.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let file = self.dom0_path(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, &content).unwrap();
        if content.as_ref().starts_with(b"#!/") {
            set_mode(&file, 0o755);
        }
        for shared in ["/tmp", "/var/tmp"]
            .into_iter()
            .filter(|shared| Path::new(path).starts_with(shared))
        {
            set_mode(&self.dom0_path(shared), 0o1777);
        }
        self
    }

    /// Reads a file that was written in dom0.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dom0_path(path))
            .unwrap_or_else(|error| panic!("{path} in dom0: {error}"))
    }

    /// Writes a file into a qube, as [`Self::write`] does into dom0.
    pub fn write_in(&self, qube: &str, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let mode = if content.as_ref().starts_with(b"#!/") {
            "755"
        } else {
            "644"
        };
        let command = [
            "qvm-run",
            "-p",
            "-u",
            "root",
            qube,
            "--",
            "install",
            "-D",
            "-m",
            mode,
            "/dev/stdin",
            path,
        ];
        self.execute(&command, content.as_ref()).ok();
        self
    }

    /// Replaces the delays and faults, for the runs that follow.
    pub fn set_faults(&self, yaml: &str) -> &Self {
        self.write("/etc/qubesctl-sandbox/faults.yaml", yaml)
    }

    /// Runs a bash script as root in dom0.
    pub fn run(&self, script: &str) -> Run {
        self.run_with_input(script, b"")
    }

    pub fn run_with_input(&self, script: &str, input: &[u8]) -> Run {
        self.execute(&["bash", "-c", script], input)
    }

    /// Starts a qube and runs a bash script in it as root.
    pub fn in_qube(&self, qube: &str, script: &str) -> Run {
        self.execute(&["qvm-run", "-p", "-u", "root", qube, "--", script], b"")
    }

    /// For a test that handles the process itself. Signals sent to it reach the command in dom0.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(PROGRAM);
        command
            .arg("run")
            .arg(self.directory())
            .arg("--")
            .args(words);
        command
    }

    /// The Admin API calls of the latest run.
    pub fn calls(&self) -> Vec<String> {
        let log = fs::read_to_string(self.directory().join("log/calls.log")).unwrap_or_default();
        log.lines().map(str::to_owned).collect()
    }

    /// Every byte that the latest run sent to the qubes whose names start so. Needs the fault `record`.
    pub fn sent_to(&self, prefix: &str) -> Vec<u8> {
        let files = fs::read_dir(self.directory().join("log"))
            .unwrap()
            .map(Result::unwrap);
        let records = files.filter(|file| {
            file.file_name()
                .to_string_lossy()
                .starts_with(&format!("sent-{prefix}"))
        });
        records
            .map(|file| fs::read(file.path()).unwrap())
            .collect::<Vec<_>>()
            .concat()
    }

    /// Makes these packages the only ones that apt in `qube` (or `dom0`) can get, at `/var/local/apt`.
    /// Call it again to publish other versions. The package lists are left for the test to refresh.
    pub fn apt_repository(&self, qube: &str, packages: &[Package]) -> &Self {
        let builds: String = packages.iter().map(Package::deb_script).collect();
        self.set_up(
            qube,
            &format!(
                "rm -rf /var/local/apt /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/*{{packagekit,appstream}}
                 grep -qs /var/local/apt /etc/apt/sources.list || rm -rf /var/lib/apt/lists/*
                 echo 'deb [trusted=yes] file:/var/local/apt ./' >/etc/apt/sources.list
                 mkdir -p /var/local/apt; cd /var/local/apt; touch Packages\n{builds}"
            ),
        )
    }

    /// The same for dnf, at `/var/local/dnf`. The system's `os-release` then says Fedora 38, so that
    /// whatever goes by it chooses dnf. It needs dnf, rpmbuild and createrepo_c on this machine.
    pub fn dnf_repository(&self, qube: &str, packages: &[Package]) -> &Self {
        let builds: String = packages.iter().map(Package::rpm_script).collect();
        self.set_up(
            qube,
            &format!(
                "rm -rf /var/local/dnf /etc/yum.repos.d /etc/dnf/{{,libdnf5-}}plugins/local.conf /etc/os-release /etc/debian_version /etc/lsb-release
                 mkdir -p /var/local/dnf /etc/yum.repos.d /etc/dnf/vars /etc/rpm; cd /var/local/dnf
                 printf '%s\\n' 'NAME=\"Fedora Linux\"' ID=fedora VERSION_ID=38 'PRETTY_NAME=\"Fedora Linux 38\"' >/etc/os-release
                 echo 38 >/etc/dnf/vars/releasever
                 echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros.sandbox
                 printf '%s\\n' [local] name=local baseurl=file:///var/local/dnf gpgcheck=0 skip_if_unavailable=0 \\
                     >/etc/yum.repos.d/local.repo\n{builds}\ncreaterepo_c --quiet ."
            ),
        )
    }

    fn set_up(&self, qube: &str, script: &str) -> &Self {
        let script = format!("set -e\n{script}");
        if qube == "dom0" {
            self.run(&script)
        } else {
            self.in_qube(qube, &script)
        }
        .ok();
        self
    }

    fn execute(&self, words: &[&str], input: &[u8]) -> Run {
        let mut command = Command::new("timeout");
        command
            .args(["--foreground", "--signal=KILL", TIME_LIMIT_SECONDS, PROGRAM])
            .args(self.command(words).get_args());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Run {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            calls: self.calls(),
        }
    }
}

/// A temporary directory that can hold a sandbox, which one on a container's overlay cannot.
pub fn scratch_directory() -> TempDir {
    if geteuid().is_root() {
        scratch_on_disk()
    } else {
        scratch_in_memory()
    }
}

/// A host made without root copies the machine's directory tree, which a disk is slow to delete.
pub fn scratch_in_memory() -> TempDir {
    let is_fit = |scratch: &TempDir| {
        let disk = statvfs(scratch.path()).unwrap();
        disk.blocks_available() * disk.fragment_size() > 2 << 30
            && !disk.flags().contains(FsFlags::ST_NOEXEC)
            && xattr::set(scratch.path(), "user.probe", b"").is_ok()
    };
    let in_memory = tempfile::tempdir_in("/dev/shm").ok().filter(is_fit);
    in_memory.unwrap_or_else(scratch_on_disk)
}

fn scratch_on_disk() -> TempDir {
    use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, statfs};
    let is_overlay = statfs("/tmp").unwrap().filesystem_type() == OVERLAYFS_SUPER_MAGIC;
    tempfile::Builder::new()
        .prefix("sandbox-")
        .tempdir_in(if is_overlay { "/dev/shm" } else { "/tmp" })
        .unwrap()
}

/// An unpacked system with dnf 5, for a qube's `root`.
pub fn dnf5_root() -> String {
    std::env::var("DNF5_ROOT").expect("DNF5_ROOT is set; see tests/packages/README.md")
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

impl Run {
    /// Asserts that the script succeeded, and returns its standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self}");
        self.stdout
    }
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "exit code {}\n--- stdout\n{}--- stderr\n{}",
            self.code, self.stdout, self.stderr
        )
    }
}

impl<'a> Package<'a> {
    pub fn new(name: &'a str, version: &'a str) -> Self {
        Self {
            name,
            version,
            depends: None,
            recommends: None,
            obsoletes: None,
            script: None,
        }
    }

    pub fn depends(self, name: &'a str) -> Self {
        Self {
            depends: Some(name),
            ..self
        }
    }

    pub fn recommends(self, name: &'a str) -> Self {
        Self {
            recommends: Some(name),
            ..self
        }
    }

    /// For dnf only.
    pub fn obsoletes(self, name: &'a str) -> Self {
        Self {
            obsoletes: Some(name),
            ..self
        }
    }

    /// A shell script that runs before the files are unpacked; if it fails, so does the installation.
    pub fn script(self, script: &'a str) -> Self {
        Self {
            script: Some(script),
            ..self
        }
    }

    fn relations(&self, depends: &str) -> String {
        let relations = [
            (depends, self.depends),
            ("Recommends", self.recommends),
            ("Obsoletes", self.obsoletes),
        ];
        relations
            .iter()
            .filter_map(|(field, name)| name.map(|name| format!("{field}: {name}\n")))
            .collect()
    }

    fn deb_script(&self) -> String {
        let Self { name, version, .. } = self;
        let (relations, script) = (self.relations("Depends"), self.script.unwrap_or(":"));
        format!(
            "b=$(mktemp -d); chmod 755 $b; mkdir -p $b/DEBIAN $b/usr/share/{name}; echo {version} >$b/usr/share/{name}/version
cat >$b/DEBIAN/control <<'END'
Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: test\n{relations}Description: test package
END
cat >$b/DEBIAN/preinst <<'END'
#!/bin/sh\n{script}
END
chmod 755 $b/DEBIAN/preinst; f={name}_{version}_all.deb; dpkg-deb -Znone --build $b $f >/dev/null
{{ cat $b/DEBIAN/control; printf 'Filename: ./%s\\nSize: %s\\nSHA256: %.64s\\n\\n' $f $(stat -c%s $f) \"$(sha256sum $f)\"; }} >>Packages
"
        )
    }

    fn rpm_script(&self) -> String {
        let Self { name, version, .. } = self;
        let (bare_version, release) = version.split_once('-').unwrap_or((version, "1"));
        let relations = self.relations("Requires");
        // A shell scriptlet would require /bin/sh, which no rpm provides here.
        let script = self.script.map_or_else(String::new, |script| {
            format!("%pre -p <lua>\nif not os.execute([==[{script}]==]) then error('the script failed') end\n")
        });
        format!(
            "b=$(mktemp -d); cat >$b/spec <<'END'
Name: {name}\nVersion: {bare_version}\nRelease: {release}\nSummary: test package\nLicense: MIT\nBuildArch: noarch\nAutoReqProv: no
{relations}%description\ntest package
%install\nmkdir -p %{{buildroot}}/usr/share/{name}; echo {version} >%{{buildroot}}/usr/share/{name}/version
{script}%files\n/usr/share/{name}
END
rpmbuild --quiet -bb -D \"_topdir $b\" -D '_rpmdir /var/local/dnf' -D '__os_install_post %nil' $b/spec
"
        )
    }
}
