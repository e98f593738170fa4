//! `digit-derby job`. `tests/cluster` gives its scripts to a real Slurm.

use super::*;

fn job(arguments: &str) -> Command {
    let mut command = derby();
    command.arg("job").args(arguments.split(' '));
    command
}

fn directives(arguments: &str, mark: &str) -> String {
    let script = expect_exit(&mut job(arguments), 0);
    script.lines().filter_map(|line| line.strip_prefix(mark)).collect::<String>().trim().into()
}

#[test]
fn each_scheduler_is_asked_for_the_nodes_devices_and_time() {
    let flags = "lenet --nodes 3 --device cuda --devices-per-node 4 --threads 8 --time 1-02:30:00 --memory 64GB \
                 --account p-17 --queue long --job-name sweep_1";
    assert_eq!(
        directives(&format!("slurm {flags}"), "#SBATCH"),
        "--job-name=sweep_1 --nodes=3 --ntasks-per-node=4 --cpus-per-task=8 --gres=gpu:4 --mem=64G --account=p-17 \
         --partition=long --time=26:30:00 --signal=B:USR1@300 --requeue --open-mode=append"
    );
    assert_eq!(
        directives(&format!("pbs {flags}"), "#PBS"),
        "-N sweep_1 -l select=3:ncpus=32:mpiprocs=4:ngpus=4:mem=64gb -l place=scatter -A p-17 -q long \
         -l walltime=26:30:00 -j oe -r y"
    );
    assert_says(directives("slurm lenet --device cuda --resource gpu:a100", "#SBATCH"), " --gres=gpu:a100:1 ");
    assert!(!directives("slurm lenet", "#SBATCH").contains("gres"));
    let script = expect_exit(&mut job("pbs lenet --time 30m --device cuda@bf16"), 0);
    assert_says(&script, "\ntrain=(lenet --device=cuda@bf16 --threads=4)\n");
    assert_says(&script, "\nstop_after=1680\n");
    assert_says(&script, "never run under a real PBS");
}

#[test]
fn a_mistake_shows_before_the_queue() {
    for (arguments, words) in [
        ("lenet --time 30", "Slurm takes a bare number for minutes"),
        ("lenet --time 4:00", "HOURS:MINUTES:SECONDS"),
        ("lenet --time 59s", "from a minute to a year"),
        ("lenet --time 4000000000-4000000000:0:0", "from a minute to a year"),
        ("lenet --nodes 0", "--nodes"),
        ("lenet --nodes 2", "several of cpu cannot train together"),
        ("lenet --device cuda:0+1", "--devices-per-node"),
        ("lenet --device cpu@bf16", "only in float32"),
        ("lenet --device cuda@fp8", "is no precision"),
        ("lenet --device auto", "use one of hpu, cuda"),
        ("lenet --device hpu", "give --resource"),
        ("lenet --resource gpu", "cpu uses none"),
        ("lenet --memory 64", "such as 64G"),
        ("lenet --account a\n#SBATCH", "use ASCII letters"),
        ("lenet --job-name $(id)", "use ASCII letters"),
        ("lenet --set epochs=0", "epochs"),
        ("lenet --set data.dataset=unheard", "unheard"),
        ("-", "save the spec as a file"),
        ("no-such.json", "cannot read"),
        ("no-such.json --data pictures", "cannot read"),
    ] {
        let mut command = job(&format!("slurm {arguments}"));
        let text = expect_exit(&mut command, 2);
        assert_says(&text, words);
        assert!(!text.contains("#!/bin/bash"), "{text}");
    }
    assert_says(expect_exit(&mut job("slurm lenet --data no-such-set"), 0), "There is no \"no-such-set\" here");
}

#[cfg(target_os = "linux")]
#[test]
fn users_text_reaches_train_as_it_was_typed() {
    use std::ffi::OsStr;
    use std::fs;
    use std::os::unix::ffi::OsStrExt;

    let texts: [&[u8]; 5] = [
        b"it's $(touch ran) `touch ran` \"a\"; touch ran \\",
        b"{a,b}~*!",
        b"one\r\n#SBATCH --nodes=9\n#PBS -q other\n'",
        "-é 猫".as_bytes(),
        b"\xff1.json",
    ];
    for (text, scheduler) in texts.into_iter().flat_map(|text| [(text, "slurm"), (text, "pbs")]) {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &OsStr, content: &[u8]| {
            fs::write(folder.path().join(name), content).unwrap();
        };
        let after = |start: &str| OsStr::from_bytes(&[start.as_bytes(), text].concat()).to_owned();
        write(&after(""), lenet(json!({})).to_string().as_bytes());
        let flags = ["--data=", "--save=", "--checkpoint=", "--python="].map(after);
        let mut command = job(&format!("{scheduler} --grey --set epochs=3 --set seed=1"));
        let made = command.args(flags).arg("--").arg(after("")).current_dir(&folder).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        let script = String::from_utf8(made.stdout).unwrap();
        assert!(!script.contains('\r') && !script.contains("\n#SBATCH --nodes=9") && !script.contains("\n#PBS -q"));

        // Functions take the place of the programs that the script starts.
        let functions = r#"srun() { shift; "$@"; }; timeout() { shift 3; "$@"; }
            record() { printf '%s\0' "$DERBY_PYTHON" "$@" >words; }; source job"#;
        write("job".as_ref(), script.as_bytes());
        write("nodes".as_ref(), b"here\n");
        let variables = [("DERBY", "record"), ("SLURM_JOB_ID", "7"), ("PBS_JOBID", "7"), ("PBS_NODEFILE", "nodes")];
        let mut bash = Command::new("bash");
        expect_exit(bash.args(["-c", functions]).envs(variables).env("PBS_O_WORKDIR", ".").current_dir(&folder), 0);

        let words = fs::read(folder.path().join("words")).unwrap();
        let words: Vec<_> = words.split(|&byte| byte == 0).map(OsStr::from_bytes).collect();
        let spec = after(if text[0] == b'-' { "./" } else { "" });
        let mut expected = vec![after(""), "train".into(), spec, "--set=epochs=3".into(), "--set=seed=1".into()];
        expected.extend([after("--data="), "--grey".into(), after("--save=")]);
        expected.extend(["--device=cpu".into(), "--threads=4".into(), after("--checkpoint="), after("--resume=")]);
        expected.extend(["--log-placement", "--json", ""].map(Into::into));
        assert_eq!(words, expected);
        assert!(!folder.path().join("ran").exists());
    }
}
