//! Guesses what a misspelled name was meant to be.

use crate::Error;

/// The candidate most like `name`, if one is near enough to be a slip of the hand.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing takes time in the square of the length.
    if name.len() > 256 {
        return None;
    }
    let plain = |word: &str| word.to_lowercase().replace('_', "");
    let name = plain(name);
    let length = name.chars().count();
    // Any one-letter name is one edit from any other.
    let reach = if length > 1 {
        (length / 3).clamp(1, 3)
    } else {
        0
    };
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= 16)
        .map(|candidate| (strsim::osa_distance(&name, &plain(candidate)), candidate))
        .filter(|&(distance, _)| distance <= reach)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

impl Error {
    /// Offers the candidate that `name` may be a misspelling of, in place of any other help.
    #[doc(hidden)]
    pub fn suggesting<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(name, candidates) {
            Some(near) => self.with_help(format!("did you mean `{near}`?")),
            None => self,
        }
    }
}

/// Names in backticks, as a list in a sentence.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let quoted: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    quoted.join(", ")
}
