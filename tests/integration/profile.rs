//! `priqa profile`

use crate::support::*;

#[test]
fn stages_kernels_and_totals_are_reported() {
    let mut command = Sandbox::new().command(&["profile", "--format", "jsonl", "--runs", "1"]);
    let rows = Run::of(command.current_dir("/").env("PRIQA_SIMD", "plain")).expect(0, &[]).rows();
    for stage in ["preprocess", "backbone", "align", "partial", "completion", "detail"] {
        assert!(rows.iter().any(|row| row["kind"] == "stage" && row["stage"] == stage), "{stage}");
    }
    assert!(rows.iter().any(|row| row["operator"] == "PriqaAttention" && row["nodes"] == 12), "{rows:?}");
    for (stage, kernel) in [("completion", "padded"), ("detail", "padded"), ("detail", "unpadded")] {
        let kernel = format!("tract im2col {kernel} 2-D");
        assert!(rows.iter().any(|row| row["stage"] == stage && row["kernel"] == *kernel), "{rows:?}");
    }
    assert!(rows.iter().any(|row| row["kernel"] == "priqa int8 plain"), "{rows:?}");
    let [backbone, query] = ["backbone_ms", "query_ms"].map(|name| rows.last().unwrap()[name].as_f64().unwrap());
    assert!(rows.last().unwrap()["detail_ms"].as_f64().unwrap() > 0.0);
    assert!(0.0 < backbone && backbone < query);
}
