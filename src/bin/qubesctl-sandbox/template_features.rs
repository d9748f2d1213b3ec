//! The features that an installed template has announced.

/// The distribution and its version are read from a name such as `fedora-38-minimal`.
pub fn of(name: &str) -> Vec<(&'static str, &str)> {
    let distribution = name.split('-').next().unwrap_or_default();
    let version = name.split('-').find(|word| word.parse::<u32>().is_ok());
    let mut features = vec![("qrexec", "1"), ("gui", "1"), ("os", "Linux")];
    if let Some(version) = version {
        features.extend([("os-distribution", distribution), ("os-version", version)]);
    }
    features.extend([
        ("vmexec", "1"),
        ("qubes-firewall", "1"),
        ("template-name", name),
        ("supported-service.meminfo-writer", "1"),
        ("supported-rpc.qubes.WaitForRunningSystem", "1"),
    ]);
    features
}
