//! Brings a run's record of version 1 up to date. It held all settings as text, under the names of their flags.

use serde_json::{Map, Value, json};

fn typed(name: &str, text: &str) -> Value {
    let number = |text: &str| serde_json::from_str(text).unwrap_or(Value::Null);
    match name {
        "leave_one_out" | "npy" | "soft" | "minmax" | "fast" => true.into(),
        "keep" | "keep_above" | "depth_scale" => number(text),
        "rois" => text.split(' ').map(|roi| number(&format!("[{roi}]"))).collect(),
        // Spaces parted the paths, which may hold spaces too. The record lists the files themselves apart.
        "references" => json!([text]),
        _ => text.into(),
    }
}

pub fn from_version_1(record: &mut Value) {
    let Some(flags) = record["settings"].as_object() else { return };
    let mut settings = Map::new();
    for (flag, text) in flags {
        let name = match flag.trim_start_matches("--") {
            "reference" => "references".into(),
            "roi" => "rois".into(),
            name => name.replace('-', "_"),
        };
        settings.insert(name.clone(), typed(&name, text.as_str().unwrap_or_default()));
    }
    // Each of the two takes the names that it knows.
    record["engine"] = settings.clone().into();
    record["settings"] = settings.into();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::batch::{Background, MaskPreset, Settings};

    #[test]
    fn every_setting_of_version_1_is_read() {
        let mut record = json!({ "settings": {
            "--reference": "my photos", "--cameras": "sparse/0", "--depth": "depth", "--depth-scale": "0.001",
            "--partial-map": "map.png", "--partial-mask": "mask.png", "--ignore": "sky.png", "--truth": "truth",
            "--leave-one-out": "on", "--roi": "1,2,3,4 0,0,10,20", "--npy": "on", "--masks": "3dgrut", "--keep": "50",
            "--keep-above": "0.0000001", "--valid": "masks", "--background": "white", "--soft": "on", "model": "a",
        }});
        from_version_1(&mut record);
        let expected = Settings {
            references: vec!["my photos".into()],
            cameras: Some("sparse/0".into()),
            depth: Some("depth".into()),
            depth_scale: Some(0.001),
            partial_map: Some("map.png".into()),
            partial_mask: Some("mask.png".into()),
            ignore: Some("sky.png".into()),
            valid: Some("masks".into()),
            background: Background::White,
            truth: Some("truth".into()),
            leave_one_out: true,
            rois: vec![[1, 2, 3, 4], [0, 0, 10, 20]],
            npy: true,
            masks: Some(MaskPreset::Grut),
            keep: Some(50.0),
            keep_above: Some(1e-7),
            soft: true,
        };
        assert_eq!(serde_json::from_value::<Settings>(record["settings"].clone()).unwrap(), expected);
        assert_eq!(record["engine"]["model"], "a");
    }
}
