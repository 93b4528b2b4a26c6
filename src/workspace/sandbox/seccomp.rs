//! The filter of system calls that a confined command runs under.

use anyhow::Result;

/// Returns the compiled filter. A read-only mount does not stop a connection to a socket in it, and Docker, systemd or
/// the display would run anything for whoever asks. So a command can make no socket that could reach one.
#[cfg(target_os = "linux")]
pub fn socket_filter() -> Result<Vec<u8>> {
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    };
    const X32_ABI: i64 = 0x4000_0000;
    let rule = |argument, comparison, value: i32| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)?])
    };
    // The kernel takes a raw Unix socket for a datagram one.
    let of_type = |kind| rule(1, SeccompCmpOp::MaskedEq(0xf), kind);
    let refused = [
        (libc::SYS_socket, vec![rule(0, SeccompCmpOp::Eq, libc::AF_UNIX)?, rule(0, SeccompCmpOp::Eq, libc::AF_VSOCK)?]),
        (libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    let calls =
        refused.into_iter().flat_map(|(call, rules)| [(call | X32_ABI, rules.clone()), (call, rules)]).collect();
    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    let instruction = |step: &seccompiler::sock_filter| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    };
    Ok(BpfProgram::try_from(filter)?.iter().flat_map(instruction).collect())
}

#[cfg(not(target_os = "linux"))]
pub fn socket_filter() -> Result<Vec<u8>> {
    anyhow::bail!("it works only on Linux")
}
