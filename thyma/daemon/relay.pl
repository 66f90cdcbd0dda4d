# Copies a hook's payload to the daemon and prints the reply; see wire.py. It always exits 0.
# It uses no module, since loading one would take longer than all the rest.
# `thyma install` puts the constants above this text.
exit 0 unless @ARGV == 2;
$SIG{PIPE} = "IGNORE";

sub is_readable {
    vec(my $bits = "", fileno $_[0], 1) = 1;
    select($bits, undef, undef, $_[1]) > 0;
}

# Returns an empty string if the input stalls for that long before it ends.
sub read_all {
    my ($handle, $seconds, $bytes) = (@_, "");
    while (is_readable($handle, $seconds)) {
        return $bytes unless sysread($handle, $bytes, 1 << 16, length $bytes);
    }
    "";
}

# The payload goes through a pipe, since it may hold secrets that must not reach the disk.
sub run_python {
    close DAEMON;
    open(PYTHON, "|-", $python, "-P", "-m", "thyma.hooks.entry", @ARGV, @_) or exit 0;
    binmode PYTHON;
    print PYTHON $payload;
    close PYTHON;
    exit 0;
}

socket(DAEMON, $af_unix, $sock_stream, 0);
binmode $_ for \*STDIN, \*STDOUT, \*DAEMON;
$payload = read_all(\*STDIN, $payload_seconds) or exit 0;

# This bounds both connecting and writing to a frozen daemon.
setsockopt(DAEMON, $sol_socket, $so_sndtimeo, pack("l!l!", 0, $alive_seconds * 1e6));
chdir($folder) && -o "." && connect(DAEMON, $address)
    or run_python($! == $eagain ? "--stalled" : ());
is_readable(\*DAEMON, $alive_seconds) or run_python("--stalled");
sysread(DAEMON, $greeting, 1) or run_python();

$request = join "\0", "thyma1", 3, "relay", @ARGV, (map "$_=$ENV{$_}", keys %ENV), "", $payload;
syswrite(DAEMON, $request) == length $request or run_python("--stalled");
shutdown(DAEMON, 1);

$is_guard = $ARGV[1] eq "before-command";
$reply = read_all(\*DAEMON, $is_guard ? $guard_seconds : $hook_seconds);
if (chop($reply) eq "\0") { print $reply }
elsif ($is_guard) { run_python("--stalled") }
