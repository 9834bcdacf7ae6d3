; Parallel loops: how threads share the iterations.

; The threads that share a call's parallel loops. It is on the heap, since a helper may start after the call is over.
;   0 references   1 threads   2 helpers asked for and not yet gone   3 helpers inside the loop
;   4 the open loop's number, 0 between loops, -1 after the call      5 loops so far   6 seats taken
;   7 task   8 run   9 captured values   10 iterations in a chunk   11 each seat's iterations
%Team = type { i64, i64, i64, i64, i64, i64, i64, ptr, ptr, ptr, i64, [64 x %Share] }
; The next iteration and the end of a thread's share, on a cache line of their own.
%Share = type { [8 x i64], i64, i64, [6 x i64] }

; Calls take turns with one team, whose helpers are so still at hand for the next call.
@shared = internal global %Team zeroinitializer, align 64
@is.shared.taken = internal global i64 0
@workers = internal global %Crew zeroinitializer

declare ptr @calloc(i64, i64)
declare i32 @sched_yield()
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)

define internal void @teams.reset(i64 %processors) {
  %end = getelementptr %Team, ptr null, i64 1
  %bytes = ptrtoint ptr %end to i64
  call void @llvm.memset.p0.i64(ptr @shared, i8 0, i64 %bytes, i1 false)
  call void @found(ptr @shared, i64 %processors)
  store i64 0, ptr @is.shared.taken
  %helpers = sub i64 %processors, 1
  call void @crew.reset(ptr @workers, ptr @help, ptr @shared, i64 %helpers)
  ret void
}

define internal void @found(ptr %team, i64 %processors) {
  %some = call i64 @llvm.smax.i64(i64 %processors, i64 1)
  %threads = call i64 @llvm.smin.i64(i64 %some, i64 64)
  %threads.at = getelementptr %Team, ptr %team, i64 0, i32 1
  store i64 1, ptr %team
  store i64 %threads, ptr %threads.at
  ret void
}

define internal void @release(ptr %team) {
entry:
  %before = atomicrmw sub ptr %team, i64 1 seq_cst
  %last = icmp eq i64 %before, 1
  br i1 %last, label %destroy, label %done
destroy:
  call void @free(ptr %team)
  br label %done
done:
  ret void
}

; The run's team, found at its first parallel loop. If the shared one is taken, a call from XLA turns to XLA's pool,
; and a direct call works alone.
define internal ptr @team(ptr %run) {
entry:
  %team.at = getelementptr %Run, ptr %run, i64 0, i32 1
  %known = load ptr, ptr %team.at
  %missing = icmp eq ptr %known, null
  br i1 %missing, label %choose, label %done
done:
  ret ptr %known
choose:
  %was.taken = atomicrmw xchg ptr @is.shared.taken, i64 1 acquire
  %is.ours = icmp eq i64 %was.taken, 0
  br i1 %is.ours, label %share, label %other
share:
  store ptr @shared, ptr %team.at
  ret ptr @shared
other:
  %frame = load ptr, ptr %run
  %is.direct = icmp eq ptr %frame, null
  br i1 %is.direct, label %make, label %ask
ask:
  %pool = call i64 @xla.threads(ptr %frame)
  br label %make
make:
  %threads = phi i64 [ 1, %other ], [ %pool, %ask ]
  %end = getelementptr %Team, ptr null, i64 1
  %bytes = ptrtoint ptr %end to i64
  %team = call ptr @calloc(i64 1, i64 %bytes)
  call void @found(ptr %team, i64 %threads)
  store ptr %team, ptr %team.at
  ret ptr %team
}

; Ends the run's use of its team.
define internal void @dismiss(ptr %run) {
entry:
  %team.at = getelementptr %Run, ptr %run, i64 0, i32 1
  %team = load ptr, ptr %team.at
  %is.none = icmp eq ptr %team, null
  br i1 %is.none, label %done, label %some
some:
  %is.shared = icmp eq ptr %team, @shared
  br i1 %is.shared, label %hand.on, label %end
hand.on:
  store atomic i64 0, ptr @is.shared.taken release, align 8
  br label %done
end:
  %open.at = getelementptr %Team, ptr %team, i64 0, i32 4
  store atomic i64 -1, ptr %open.at seq_cst, align 8
  call void @release(ptr %team)
  br label %done
done:
  ret void
}

; Runs %task(run, captured, seat) on this thread and on as many helpers as come in time. The pool may be busy, and this
; may be one of its threads, so no helper is waited for unless it has begun.
define void @tensorlab_parallel(ptr %run, ptr %task, ptr %captured, i64 %trip.count) {
entry:
  %team = call ptr @team(ptr %run)
  %threads.at = getelementptr %Team, ptr %team, i64 0, i32 1
  %helpers.at = getelementptr %Team, ptr %team, i64 0, i32 2
  %inside.at = getelementptr %Team, ptr %team, i64 0, i32 3
  %open.at = getelementptr %Team, ptr %team, i64 0, i32 4
  %loops.at = getelementptr %Team, ptr %team, i64 0, i32 5
  %job.at = getelementptr %Team, ptr %team, i64 0, i32 6
  %threads = load i64, ptr %threads.at
  %all.but.one = sub i64 %threads, 1
  %padded = add i64 %trip.count, %all.but.one
  %share = udiv i64 %padded, %threads
  %part = udiv i64 %share, 16
  %chunk = call i64 @llvm.smax.i64(i64 %part, i64 1)
  %job.1 = insertvalue { i64, ptr, ptr, ptr, i64 } { i64 1, ptr null, ptr null, ptr null, i64 0 }, ptr %task, 1
  %job.2 = insertvalue { i64, ptr, ptr, ptr, i64 } %job.1, ptr %run, 2
  %job.3 = insertvalue { i64, ptr, ptr, ptr, i64 } %job.2, ptr %captured, 3
  %job = insertvalue { i64, ptr, ptr, ptr, i64 } %job.3, i64 %chunk, 4
  store { i64, ptr, ptr, ptr, i64 } %job, ptr %job.at
  br label %deal
deal:
  %seat = phi i64 [ 0, %entry ], [ %next.seat, %deal ]
  %first = mul i64 %seat, %share
  %beyond = add i64 %first, %share
  %end = call i64 @llvm.smin.i64(i64 %beyond, i64 %trip.count)
  %next.at = getelementptr %Team, ptr %team, i64 0, i32 11, i64 %seat, i32 1
  %end.at = getelementptr %Team, ptr %team, i64 0, i32 11, i64 %seat, i32 2
  store i64 %first, ptr %next.at
  store i64 %end, ptr %end.at
  %next.seat = add i64 %seat, 1
  %dealt = icmp eq i64 %next.seat, %threads
  br i1 %dealt, label %open, label %deal
open:
  %loops = load i64, ptr %loops.at
  %number = add i64 %loops, 1
  store i64 %number, ptr %loops.at
  store atomic i64 %number, ptr %open.at seq_cst, align 8
  %useful = call i64 @llvm.smin.i64(i64 %threads, i64 %trip.count)
  br label %count
count:
  %helpers = load atomic i64, ptr %helpers.at seq_cst, align 8
  %present = add i64 %helpers, 1
  %enough = icmp sge i64 %present, %useful
  br i1 %enough, label %work, label %recruit
recruit:
  atomicrmw add ptr %team, i64 1 seq_cst
  atomicrmw add ptr %helpers.at, i64 1 seq_cst
  %is.shared = icmp eq ptr %team, @shared
  br i1 %is.shared, label %ours, label %theirs
ours:
  call void @crew.post(ptr @workers)
  br label %count
theirs:
  %frame = load ptr, ptr %run
  call void @xla.recruit(ptr %frame, ptr %team)
  br label %count
work:
  call void %task(ptr %run, ptr %captured, i64 0)
  store atomic i64 0, ptr %open.at seq_cst, align 8
  br label %join
join:
  %inside = load atomic i64, ptr %inside.at seq_cst, align 8
  %empty = icmp eq i64 %inside, 0
  br i1 %empty, label %done, label %wait
wait:
  call i32 @sched_yield()
  %bell = call ptr @tensorlab_bell(ptr %run)
  %rung = load volatile i32, ptr %bell
  %is.quiet = icmp eq i32 %rung, 0
  br i1 %is.quiet, label %join, label %listen
listen:  ; A helper may be in an endless loop, and only this thread can hear Ctrl-C.
  call i1 @tensorlab_is_interrupted(ptr %run)
  br label %join
done:
  ret void
}

; A helper stays for a while after each loop, since waking a thread costs more than many a loop does.
define internal void @help(ptr %team) {
entry:
  %helpers.at = getelementptr %Team, ptr %team, i64 0, i32 2
  %inside.at = getelementptr %Team, ptr %team, i64 0, i32 3
  %open.at = getelementptr %Team, ptr %team, i64 0, i32 4
  br label %look
look:
  %last = phi i64 [ 0, %entry ], [ %last, %wait ], [ %open, %exit ]
  %patience = phi i64 [ 500, %entry ], [ %less, %wait ], [ 500, %exit ]
  %open = load atomic i64, ptr %open.at seq_cst, align 8
  %is.new = icmp sgt i64 %open, %last
  br i1 %is.new, label %enter, label %idle
idle:
  %is.over = icmp slt i64 %open, 0
  %is.bored = icmp eq i64 %patience, 0
  %leaves = or i1 %is.over, %is.bored
  br i1 %leaves, label %leave, label %wait
wait:
  %less = sub i64 %patience, 1
  call i32 @sched_yield()
  br label %look
enter:
  atomicrmw add ptr %inside.at, i64 1 seq_cst
  %still = load atomic i64, ptr %open.at seq_cst, align 8  ; If it is still open, its owner will see us inside.
  %in.time = icmp eq i64 %still, %open
  br i1 %in.time, label %work, label %exit
work:
  %seats.at = getelementptr %Team, ptr %team, i64 0, i32 6
  %task.at = getelementptr %Team, ptr %team, i64 0, i32 7
  %run.at = getelementptr %Team, ptr %team, i64 0, i32 8
  %captured.at = getelementptr %Team, ptr %team, i64 0, i32 9
  %seat = atomicrmw add ptr %seats.at, i64 1 seq_cst
  %task = load ptr, ptr %task.at
  %run = load ptr, ptr %run.at
  %captured = load ptr, ptr %captured.at
  call void %task(ptr %run, ptr %captured, i64 %seat)
  br label %exit
exit:
  atomicrmw sub ptr %inside.at, i64 1 seq_cst
  br label %look
leave:
  atomicrmw sub ptr %helpers.at, i64 1 seq_cst
  call void @release(ptr %team)
  ret void
}

; Puts the first and the end of some iterations in %range, or gives 0 if none are left. A thread starts on its own
; share, which is likely to be in its cache from the loop before, and then helps with the others'.
define i64 @tensorlab_claim(ptr %run, i64 %seat, ptr %range) {
entry:
  %team = call ptr @team(ptr %run)
  %threads.at = getelementptr %Team, ptr %team, i64 0, i32 1
  %chunk.at = getelementptr %Team, ptr %team, i64 0, i32 10
  %threads = load i64, ptr %threads.at
  %chunk = load i64, ptr %chunk.at
  %failed = call i64 @tensorlab_failed(ptr %run)
  %fine = icmp eq i64 %failed, 0
  br i1 %fine, label %try, label %none
try:
  %tried = phi i64 [ 0, %entry ], [ %more, %other ]
  %turn = add i64 %seat, %tried
  %share = urem i64 %turn, %threads
  %next.at = getelementptr %Team, ptr %team, i64 0, i32 11, i64 %share, i32 1
  %end.at = getelementptr %Team, ptr %team, i64 0, i32 11, i64 %share, i32 2
  %end = load i64, ptr %end.at
  %first = atomicrmw add ptr %next.at, i64 %chunk monotonic
  %found = icmp slt i64 %first, %end
  br i1 %found, label %take, label %other
other:
  %more = add i64 %tried, 1
  %exhausted = icmp eq i64 %more, %threads
  br i1 %exhausted, label %none, label %try
take:
  %beyond = add i64 %first, %chunk
  %last = call i64 @llvm.smin.i64(i64 %beyond, i64 %end)
  %last.at = getelementptr i64, ptr %range, i64 1
  store i64 %first, ptr %range
  store i64 %last, ptr %last.at
  ret i64 1
none:
  ret i64 0
}
