//! The room under a container's memory limit. Linux grants an allocation past it, and kills the process that uses it.
//!
//! `sysinfo` reads the same files, but counts the page cache as used, and reading a batch fills a container with that.

use std::fs;
use std::path::{Path, PathBuf};

/// Version 1 writes "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 62;

/// What a version of cgroups calls its files, and its rows of `memory.stat`.
struct Version {
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// What the kernel frees before it kills. Files in memory, such as those of `/dev/shm`, are not among it.
    reclaimable: &'static [&'static str],
}

const V1: Version = Version {
    mount: "sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    reclaimable: &["total_active_file", "total_inactive_file"],
};
const V2: Version = Version {
    mount: "sys/fs/cgroup",
    limit: "memory.max",
    usage: "memory.current",
    reclaimable: &["active_file", "inactive_file", "slab_reclaimable"],
};

/// This process's control group, and those above it.
pub struct Groups(Vec<(PathBuf, &'static Version)>);

impl Groups {
    /// `root` is that of the file system. A system without cgroups has no groups.
    pub fn find(root: &Path) -> Groups {
        let mut groups = vec![];
        for line in fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
            let (version, own) = match Vec::from_iter(line.splitn(3, ':'))[..] {
                [_, "", own] => (&V2, own),
                [_, controllers, own] if controllers.split(',').any(|name| name == "memory") => (&V1, own),
                _ => continue,
            };
            // A container may have its own group at the mount, and none of the folders that the line names.
            let folders = Path::new(own.trim_start_matches('/')).ancestors();
            let folders = folders.map(|group| root.join(version.mount).join(group));
            groups.extend(folders.filter(|folder| folder.join(version.limit).exists()).map(|folder| (folder, version)));
        }
        Groups(groups)
    }

    /// The bytes that can still be used without swapping, if there is a limit.
    pub fn room(&self) -> Option<u64> {
        self.0.iter().filter_map(|(folder, version)| room_in(folder, version)).min()
    }
}

fn room_in(folder: &Path, version: &Version) -> Option<u64> {
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap_or_default();
    let number = |text: &str| text.trim().parse::<u64>().ok();
    let (limit, statistics) = (number(&read(version.limit))?, read("memory.stat"));
    let row = |name: &str| statistics.lines().find_map(|line| number(line.strip_prefix(name)?.strip_prefix(' ')?));
    // Version 1 also tells of a limit above the mount.
    let limit = limit.min(row("hierarchical_memory_limit").unwrap_or(limit));
    let reclaimable = version.reclaimable.iter().filter_map(|name| row(name)).fold(0, u64::saturating_add);
    let used = number(&read(version.usage)).unwrap_or(0).saturating_sub(reclaimable);
    (limit < UNLIMITED).then(|| limit.saturating_sub(used))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NO_LIMIT: &str = "9223372036854771712\n";

    /// Each group is its folder, its limit, its usage and its statistics.
    fn room(version: &Version, membership: &str, groups: &[[&str; 4]]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let write = |path: PathBuf, text: &str| {
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap()
        };
        write(root.path().join("proc/self/cgroup"), membership);
        for [folder, texts @ ..] in groups {
            for (name, text) in [version.limit, version.usage, "memory.stat"].into_iter().zip(texts) {
                write(root.path().join(version.mount).join(folder).join(name), text);
            }
        }
        Groups::find(root.path()).room()
    }

    #[test]
    fn the_page_cache_is_not_counted_as_used() {
        let statistics = "anon 200\nfile 750\nshmem 100\ninactive_file 400\nactive_file 250\nslab_reclaimable 30\n";
        assert_eq!(room(&V2, "0::/\n", &[["", "1000\n", "990\n", statistics]]), Some(690));
        let statistics = "cache 9\ninactive_file 9\ntotal_inactive_file 400\ntotal_active_file 250\n";
        assert_eq!(room(&V1, "4:memory:/a\n0::/\n", &[["a", "1000\n", "990\n", statistics]]), Some(660));
        assert_eq!(room(&V2, "0::/\n", &[["", "1000\n", "1200\n", ""]]), Some(0));
    }

    #[test]
    fn the_tightest_of_the_groups_above_counts() {
        let groups = [
            ["pods", "5000", "4800", ""],
            ["pods/a:b", "1000", "100", ""],
            ["pods/a:b/own", "max\n", "100", ""],
            ["pods/other", "10", "0", ""],
        ];
        assert_eq!(room(&V2, "0::/pods/a:b/own\n", &groups), Some(200));
        assert_eq!(room(&V2, "0::/pods/a:b/own\n", &groups[1..]), Some(900));
        assert_eq!(room(&V2, "0::/pods/a:b/own\n", &groups[2..]), None);
    }

    #[test]
    fn a_container_of_version_1_sees_only_its_own_group() {
        let membership = "5:cpu,cpuacct:/other\n4:blkio,memory:/docker/1f\n";
        assert_eq!(room(&V1, membership, &[["", "1000", "300", ""], ["other", "10", "0", ""]]), Some(700));
        assert_eq!(room(&V1, membership, &[["", NO_LIMIT, "300", "hierarchical_memory_limit 800\n"]]), Some(500));
        assert_eq!(room(&V1, membership, &[["", NO_LIMIT, "300", ""]]), None);
    }
}
