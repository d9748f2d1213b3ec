# The binary is static and stripped by cargo. Stripped again, it would not be the one of rpm/reproduce.
%global debug_package %{nil}
%global __strip /bin/true

Name:           qubesctl-rs
Version:        0.1.0
Release:        1%{?dist}
Summary:        Runs Qubes OS Salt trees unchanged, from one static binary
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz
Source1:        %{name}-%{version}-vendor.tar.gz
BuildRequires:  binutils, cargo, gcc, glibc-static
# The only script needs bash, which every dom0 has.
AutoReqProv:    no

%description
A replacement for qubesctl and qubes-vm-update that needs neither Salt nor Python.
It installs as qubesctl-rs, beside the stock packages, and owns none of their paths.

%package default
Summary:        Makes qubesctl-rs answer to qubesctl and qubes-vm-update
Requires:       %{name} = %{version}-%{release}

%description default
Two links in /usr/local/bin, which comes before the stock programs on PATH.
Removing this package gives the names back.

%prep
%setup -q -a 1

%build
rpm/compile --frozen \
    --config 'source.crates-io.replace-with="vendored"' --config 'source.vendored.directory="vendor"'

%install
install -D -m 755 "${CARGO_TARGET_DIR:-target}/release/qubesctl" %{buildroot}/usr/bin/qubesctl-rs
install -D -m 755 -t %{buildroot}/etc/qubes-rpc policy/qubesctl.Run
install -D -m 644 -t %{buildroot}/etc/qubes/policy.d policy/90-qubesctl-rs.policy
install -d %{buildroot}/usr/share/%{name}
cp -r srv tops %{buildroot}/usr/share/%{name}

install -d %{buildroot}/usr/local/bin
ln -s ../../bin/qubesctl-rs %{buildroot}/usr/local/bin/qubesctl
ln -s ../../bin/qubesctl-rs %{buildroot}/usr/local/bin/qubes-vm-update

document() {
    program=$1 name=${1##*/} share=%{buildroot}$2
    install -d "$share"/man/man1 "$share"/bash-completion/completions \
        "$share"/zsh/site-functions "$share"/fish/vendor_completions.d
    "$program" generate man "$name" | gzip -9n >"$share/man/man1/$name.1.gz"
    "$program" generate bash "$name" >"$share/bash-completion/completions/$name"
    "$program" generate zsh "$name" >"$share/zsh/site-functions/_$name"
    "$program" generate fish "$name" >"$share/fish/vendor_completions.d/$name.fish"
}
document %{buildroot}/usr/bin/qubesctl-rs /usr/share
document %{buildroot}/usr/local/bin/qubesctl /usr/local/share
document %{buildroot}/usr/local/bin/qubes-vm-update /usr/local/share

%check
cmp "${CARGO_TARGET_DIR:-target}/release/qubesctl" %{buildroot}/usr/bin/qubesctl-rs

%files
%license LICENSE
%doc README.md docs
/usr/bin/qubesctl-rs
/usr/share/%{name}
/usr/share/man/man1/qubesctl-rs.1.gz
/usr/share/bash-completion/completions/qubesctl-rs
/usr/share/zsh/site-functions/_qubesctl-rs
/usr/share/fish/vendor_completions.d/qubesctl-rs.fish
/etc/qubes-rpc/qubesctl.Run
%config(noreplace) /etc/qubes/policy.d/90-qubesctl-rs.policy

%files default
/usr/local/bin/qubesctl
/usr/local/bin/qubes-vm-update
/usr/local/share/man/man1/*
/usr/local/share/bash-completion/completions/*
/usr/local/share/zsh/site-functions/*
/usr/local/share/fish/vendor_completions.d/*
