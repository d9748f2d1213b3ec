//! For a name that was not found: where it is written, and what was probably meant.

/// The search for a near name passes over all names, so only the first faults of a kind get one.
pub const MOST_SUGGESTIONS: usize = 50;

/// The candidate within a few edits of `name`: one edit for every four characters, at most three.
pub fn nearest(
    name: &str,
    candidates: impl IntoIterator<Item = impl AsRef<str>>,
) -> Option<String> {
    const LONGEST_NAME: usize = 200;
    let allowed = (name.len() / 4).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| {
            name.len() <= LONGEST_NAME && candidate.as_ref().len().abs_diff(name.len()) <= allowed
        })
        .map(|candidate| (strsim::osa_distance(name, candidate.as_ref()), candidate))
        .filter(|(distance, _)| (1..=allowed).contains(distance))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate.as_ref().to_owned())
}

/// The same for an SLS, which is often miswritten as its file: `mail.sls` or `mail/init.sls`.
pub fn nearest_sls(name: &str, known: &[String]) -> Option<String> {
    let of_file = name.strip_suffix(".sls").map(|stem| {
        let dotted = stem.replace('/', ".");
        dotted.strip_suffix(".init").unwrap_or(&dotted).to_owned()
    });
    of_file
        .filter(|meant| known.contains(meant))
        .or_else(|| nearest(name, known))
}

/// Whether `text` is in the line, and neither in a comment nor a part of a longer name.
pub fn mentions(line: &str, text: &str) -> bool {
    let continues_name = |next: char| next.is_alphanumeric() || "_-./".contains(next);
    let is_comment = line.trim_start().starts_with('#');
    !is_comment
        && line.match_indices(text).any(|(start, _)| {
            !line[..start].ends_with(continues_name)
                && !line[start + text.len()..].starts_with(continues_name)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_near_names() {
        let names = ["file.managed", "file.absent", "cmd.run"];
        assert_eq!(
            nearest("file.mangaed", names).as_deref(),
            Some("file.managed")
        );
        assert_eq!(nearest("pkg.installed", names), None);
        assert_eq!(nearest("cmd.run", names), None);
    }

    #[test]
    fn suggests_the_sls_of_a_file_name() {
        let known = ["apps.mail".to_owned()];
        for name in ["apps.mail.sls", "apps/mail/init.sls", "apps.mial"] {
            assert_eq!(nearest_sls(name, &known).as_ref(), known.first());
        }
        assert_eq!(nearest_sls("apps.sls", &known), None);
    }
}
