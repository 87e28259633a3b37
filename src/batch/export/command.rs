//! The command that trains on a data set, for a POSIX shell.

use std::path::Path;

use crate::batch::preset::Trainer;

fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c))
}

fn shell_word(text: &str) -> String {
    if is_plain(text) { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// `side` is the longest side of any image.
pub fn command(trainer: &Trainer, folder: &Path, side: usize) -> String {
    let folder = folder.display().to_string();
    let folder = if folder.starts_with('-') { format!("./{folder}") } else { folder };
    let word = |word: &str| match word {
        "{data}" => shell_word(&folder),
        // Unquoted, Hydra reads `2024` as a number and `a,b` as a sweep.
        "{hydra}" => shell_word(&format!("path=\"{}\"", folder.replace('"', "\\\"").replace("${", "\\${"))),
        "{side}" => side.to_string(),
        word => word.into(),
    };
    Vec::from_iter(trainer.command.split(' ').map(word)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::batch::MaskPreset;

    #[test]
    fn a_folders_name_stays_one_word() {
        let of = |preset: MaskPreset, folder| command(&preset.trainer(), Path::new(folder), 640);
        assert_eq!(of(MaskPreset::Graphdeco, "-it's $(here)"), r"python train.py -s './-it'\''s $(here)' -r 1");
        assert_eq!(of(MaskPreset::Brush, "{side}"), "brush_app '{side}' --max-resolution 640");
        assert!(of(MaskPreset::Grut, "a,\"${b}").contains(r#" 'path="a,\"\${b}"' "#));
    }
}
