//! Growing a qube's volumes.

use anyhow::{Context, Result, ensure};

use super::{Action, Job};

pub const VOLUME: Action = Action {
    arguments: "**",
    ..Action::new(
        "qvm.volume",
        "Grow a qube's volumes to at least the given sizes, or list them",
        volume,
    )
};

fn volume(job: &mut Job) -> Result<()> {
    let (editor, name) = (job.editor, job.name);
    job.qube()?;
    let known = editor.volume_names(name)?;
    if job.params.named.is_empty() {
        for volume in &known {
            job.say(format!(
                "{volume}: {} bytes",
                editor.volume(name, volume)?.size
            ));
        }
    }
    for (volume, size) in &job.params.named {
        let volume = volume.to_string();
        ensure!(
            known.contains(&volume),
            "'{name}' has no volume '{volume}'; it has {}",
            known.join(", ")
        );
        let wanted = bytes(&size.to_string())
            .with_context(|| format!("{volume}: '{size}' is not a size such as 20GiB or 500MB"))?;
        let current = editor.volume(name, &volume)?;
        if current.size >= wanted {
            job.skip(format!("{volume} already has {} bytes.", current.size));
            continue;
        }
        ensure!(
            !current.snap_on_start,
            "the {volume} volume of '{name}' is its template's; grow it there"
        );
        editor.resize_volume(name, &volume, wanted)?;
        job.changed(&volume, current.size, wanted);
    }
    Ok(())
}

/// The units are those of `qvm-volume`: `G` and `GB` are powers of 1000, `Gi` and `GiB` of 1024.
fn bytes(size: &str) -> Option<u64> {
    let size = size.trim().to_ascii_uppercase();
    let (digits, unit) = size.split_at(
        size.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(size.len()),
    );
    let unit = unit.trim_start();
    let unit = unit.strip_suffix('B').unwrap_or(unit);
    let (base, prefix) = match unit.strip_suffix('I') {
        Some(prefix) if !prefix.is_empty() => (1024_u64, prefix),
        _ => (1000, unit),
    };
    let (power, _) = (0..)
        .zip(["", "K", "M", "G", "T"])
        .find(|&(_, known)| known == prefix)?;
    digits.parse::<u64>().ok()?.checked_mul(base.pow(power))
}

#[cfg(test)]
mod tests {
    use super::bytes;

    #[test]
    fn sizes_have_the_units_of_qvm_volume() {
        assert_eq!(bytes("512"), Some(512));
        assert_eq!(bytes("20G"), Some(20_000_000_000));
        assert_eq!(bytes("2 GiB"), Some(2 << 30));
        assert_eq!(bytes("3mi"), Some(3 << 20));
        for bad in ["", "G", "-1", "1.5G", "1i", "1X", "99999999999T"] {
            assert_eq!(bytes(bad), None, "{bad}");
        }
    }
}
