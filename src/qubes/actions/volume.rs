//! Growing a qube's volumes.

use anyhow::{Context, Result, ensure};

use super::{Action, QubeJob};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::Keywords;

const VOLUMES: [&str; 3] = ["private", "root", "volatile"];

arguments! { pub struct VolumeSizes { sizes: Keywords } }

impl VolumeSizes {
    fn wanted(&self) -> Result<Vec<(String, u64)>> {
        let read = |(volume, size): (&Value, &Value)| {
            let volume = volume.to_string();
            ensure!(
                VOLUMES.contains(&volume.as_str()),
                "a qube has no volume '{volume}' to grow; it has {}",
                VOLUMES.join(", ")
            );
            let bytes = bytes(&size.to_string()).with_context(|| {
                format!("{volume}: '{size}' is not a size such as 20GiB or 500MB")
            })?;
            Ok((volume, bytes))
        };
        self.sizes.0.iter().map(read).collect()
    }
}

impl Action for VolumeSizes {
    const NAME: &str = "qvm.volume";
    const SUMMARY: &str = "Grow a qube's volumes to at least the given sizes, or list them";
    const NEEDS_REHEARSAL: bool = true;
    type Flags = ();

    fn check(&self) -> Result<()> {
        self.wanted().map(drop)
    }

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        job.qube()?;
        if self.sizes.0.is_empty() {
            for volume in job.editor.volume_names(job.name)? {
                let size = job.editor.volume(job.name, &volume)?.size;
                job.say(format!("{volume}: {size} bytes"));
            }
        }
        let mut wanted = self.wanted()?.into_iter();
        wanted.try_for_each(|(volume, size)| grow(job, &volume, size))
    }
}

fn grow(job: &mut QubeJob, volume: &str, wanted: u64) -> Result<()> {
    let (editor, name) = (job.editor, job.name);
    let current = editor.volume(name, volume)?;
    if current.size >= wanted {
        job.skip(format!("{volume} already has {} bytes.", current.size));
        return Ok(());
    }
    ensure!(
        !current.snap_on_start,
        "the {volume} volume of '{name}' is its template's; grow it there"
    );
    let Err(error) = editor.resize_volume(name, volume, wanted) else {
        job.changed(volume, current.size, wanted);
        return Ok(());
    };
    // qubesd grows the volume first, and then asks a running qube to grow the file system.
    match editor.volume(name, volume) {
        Ok(grown) if grown.size > current.size => {
            job.changed(volume, current.size, grown.size);
            Err(error.context(format!(
                "the {volume} volume has grown, but its file system has not; restart '{name}'"
            )))
        }
        _ => Err(error),
    }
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
