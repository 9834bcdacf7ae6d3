; What every compiled kernel shares: XLA's calling convention, errors, heap memory and threads.

; The structs of xla/ffi/api/c_api.h, version 0.3, up to the last field that is used. Each starts with its size.
%Version = type { i64, ptr, i32, i32 }
%Metadata = type { i64, %Version, i32, i64 }
%MetadataExtension = type { i64, i32, ptr, ptr }
%Buffer = type { i64, ptr, i32, ptr }
%Buffers = type { i64, ptr, i64, ptr, ptr }
%CallFrame = type { i64, ptr, ptr, ptr, i32, %Buffers, %Buffers }
%Api = type { i64, ptr, %Version, ptr, [13 x ptr] }
%ErrorArgs = type { i64, ptr, ptr, i32 }
%ScheduleArgs = type { i64, ptr, ptr, ptr, ptr }
%ThreadsArgs = type { i64, ptr, ptr, ptr }

; One call of a kernel: XLA's frame, its team or null, whether it failed, and why.
%Run = type { ptr, ptr, i64, [2048 x i8] }

; The threads that share a call's parallel loops. It is on the heap, since a helper may start after the call is over.
;   0 references   1 threads   2 helpers asked for and not yet gone   3 helpers inside the loop
;   4 the open loop's number, 0 between loops, -1 after the call      5 loops so far   6 seats taken
;   7 task   8 run   9 captured values   10 iterations in a chunk   11 a lock   12 each seat's iterations
%Team = type { i64, i64, i64, i64, i64, i64, i64, ptr, ptr, ptr, i64, i64, [64 x %Share] }
; The next iteration and the end of a thread's share, on a cache line of their own.
%Share = type { [8 x i64], i64, i64, [6 x i64] }

; Python sets this to make every running kernel give up.
@tensorlab_stop = global i32 0

declare ptr @calloc(i64, i64)
declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @snprintf(ptr, i64, ptr, ...)
declare i32 @sched_yield()
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)

; Calls function number %which of XLA's table.
define internal ptr @xla(ptr %frame, i64 %which, ptr %args) {
  %api.at = getelementptr %CallFrame, ptr %frame, i64 0, i32 2
  %api = load ptr, ptr %api.at
  %function.at = getelementptr %Api, ptr %api, i64 0, i32 4, i64 %which
  %function = load ptr, ptr %function.at
  %error = call ptr %function(ptr %args)
  ret ptr %error
}

; Answers XLA's question about the handler's version, or runs the kernel. Gives null, or an error.
define ptr @tensorlab_handle(ptr %frame, ptr %kernel) {
entry:
  %run = alloca %Run
  %args = alloca %ErrorArgs
  %extension.at = getelementptr %CallFrame, ptr %frame, i64 0, i32 1
  %extension = load ptr, ptr %extension.at
  %plain = icmp eq ptr %extension, null
  br i1 %plain, label %execute, label %extended
extended:
  %kind.at = getelementptr %MetadataExtension, ptr %extension, i64 0, i32 1
  %kind = load i32, ptr %kind.at
  %asks = icmp eq i32 %kind, 1
  br i1 %asks, label %describe, label %execute
describe:
  %metadata.at = getelementptr %MetadataExtension, ptr %extension, i64 0, i32 3
  %metadata = load ptr, ptr %metadata.at
  %version.at = getelementptr %Metadata, ptr %metadata, i64 0, i32 1
  store %Version { i64 24, ptr null, i32 0, i32 3 }, ptr %version.at
  %traits.at = getelementptr %Metadata, ptr %metadata, i64 0, i32 2
  store i32 0, ptr %traits.at
  %state.at = getelementptr %Metadata, ptr %metadata, i64 0, i32 3
  store i64 0, ptr %state.at
  ret ptr null
execute:
  %team.at = getelementptr %Run, ptr %run, i64 0, i32 1
  %failed.at = getelementptr %Run, ptr %run, i64 0, i32 2
  store ptr %frame, ptr %run
  store ptr null, ptr %team.at
  store i64 0, ptr %failed.at
  call void %kernel(ptr %run)
  %team = load ptr, ptr %team.at
  %alone = icmp eq ptr %team, null
  br i1 %alone, label %report, label %dismiss
dismiss:
  %open.at = getelementptr %Team, ptr %team, i64 0, i32 4
  store atomic i64 -1, ptr %open.at seq_cst, align 8
  call void @release(ptr %team)
  br label %report
report:
  %failed = load i64, ptr %failed.at
  %fine = icmp eq i64 %failed, 0
  br i1 %fine, label %succeed, label %fail
succeed:
  ret ptr null
fail:
  %message = getelementptr %Run, ptr %run, i64 0, i32 3
  %filled = insertvalue %ErrorArgs { i64 28, ptr null, ptr null, i32 10 }, ptr %message, 2
  store %ErrorArgs %filled, ptr %args
  %error = call ptr @xla(ptr %frame, i64 0, ptr %args)
  ret ptr %error
}

; The memory of an argument, or of a result.
define ptr @tensorlab_buffer(ptr %run, i64 %is.result, i64 %number) {
  %frame = load ptr, ptr %run
  %both = getelementptr %CallFrame, ptr %frame, i64 0, i32 5
  %list.at = getelementptr %Buffers, ptr %both, i64 %is.result, i32 4
  %list = load ptr, ptr %list.at
  %buffer.at = getelementptr ptr, ptr %list, i64 %number
  %buffer = load ptr, ptr %buffer.at
  %data.at = getelementptr %Buffer, ptr %buffer, i64 0, i32 3
  %data = load ptr, ptr %data.at
  ret ptr %data
}

; Keeps the first failure of a run.
define void @tensorlab_fail(ptr %run, ptr %format, i64 %a, i64 %b) {
entry:
  %failed.at = getelementptr %Run, ptr %run, i64 0, i32 2
  %before = atomicrmw xchg ptr %failed.at, i64 1 seq_cst
  %first = icmp eq i64 %before, 0
  br i1 %first, label %write, label %done
write:
  %message = getelementptr %Run, ptr %run, i64 0, i32 3
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %message, i64 2048, ptr %format, i64 %a, i64 %b)
  br label %done
done:
  ret void
}

define i64 @tensorlab_failed(ptr %run) {
  %failed.at = getelementptr %Run, ptr %run, i64 0, i32 2
  %failed = load atomic i64, ptr %failed.at seq_cst, align 8
  ret i64 %failed
}

; Memory that starts on a cache line, or null. %holder is a block and its size, and is reused while it is large enough.
define ptr @tensorlab_reserve(ptr %holder, i64 %bytes) {
entry:
  %size.at = getelementptr i64, ptr %holder, i64 1
  %size = load i64, ptr %size.at
  %needed = add i64 %bytes, 64
  %fits = icmp ule i64 %needed, %size
  br i1 %fits, label %align, label %grow
grow:
  call void @tensorlab_free(ptr %holder)
  %new = call ptr @malloc(i64 %needed)
  store ptr %new, ptr %holder
  store i64 %needed, ptr %size.at
  br label %align
align:
  %block = load ptr, ptr %holder
  %address = ptrtoint ptr %block to i64
  %negated = sub i64 0, %address
  %gap = and i64 %negated, 63
  %aligned = getelementptr i8, ptr %block, i64 %gap
  ret ptr %aligned
}

define void @tensorlab_free(ptr %holder) {
  %block = load ptr, ptr %holder
  call void @free(ptr %block)
  store { ptr, i64 } zeroinitializer, ptr %holder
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

; The run's team, made at its first parallel loop with a seat for each thread of XLA's pool.
define internal ptr @team(ptr %run) {
entry:
  %args = alloca %ThreadsArgs
  %count = alloca i64
  %team.at = getelementptr %Run, ptr %run, i64 0, i32 1
  %known = load ptr, ptr %team.at
  %missing = icmp eq ptr %known, null
  br i1 %missing, label %make, label %done
done:
  ret ptr %known
make:
  %end = getelementptr %Team, ptr null, i64 1
  %bytes = ptrtoint ptr %end to i64
  %team = call ptr @calloc(i64 1, i64 %bytes)
  store ptr %team, ptr %team.at
  store i64 1, ptr %team
  store i64 1, ptr %count
  %frame = load ptr, ptr %run
  %context.at = getelementptr %CallFrame, ptr %frame, i64 0, i32 3
  %context = load ptr, ptr %context.at
  %with.context = insertvalue %ThreadsArgs { i64 32, ptr null, ptr null, ptr null }, ptr %context, 2
  %filled = insertvalue %ThreadsArgs %with.context, ptr %count, 3
  store %ThreadsArgs %filled, ptr %args
  call ptr @xla(ptr %frame, i64 12, ptr %args)  ; Without a pool, the count stays 1.
  %pool = load i64, ptr %count
  %some = call i64 @llvm.smax.i64(i64 %pool, i64 1)
  %threads = call i64 @llvm.smin.i64(i64 %some, i64 64)
  %threads.at = getelementptr %Team, ptr %team, i64 0, i32 1
  store i64 %threads, ptr %threads.at
  ret ptr %team
}

; Runs %task(run, captured, seat) on this thread and on as many helpers as come in time. The pool may be busy, and this
; may be one of its threads, so no helper is waited for unless it has begun.
define void @tensorlab_parallel(ptr %run, ptr %task, ptr %captured, i64 %trip.count) {
entry:
  %args = alloca %ScheduleArgs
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
  %next.at = getelementptr %Team, ptr %team, i64 0, i32 12, i64 %seat, i32 1
  %end.at = getelementptr %Team, ptr %team, i64 0, i32 12, i64 %seat, i32 2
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
  %frame = load ptr, ptr %run
  %context.at = getelementptr %CallFrame, ptr %frame, i64 0, i32 3
  %context = load ptr, ptr %context.at
  %with.context = insertvalue %ScheduleArgs { i64 40, ptr null, ptr null, ptr @help, ptr null }, ptr %context, 2
  %filled = insertvalue %ScheduleArgs %with.context, ptr %team, 4
  store %ScheduleArgs %filled, ptr %args
  call ptr @xla(ptr %frame, i64 11, ptr %args)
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
  %next.at = getelementptr %Team, ptr %team, i64 0, i32 12, i64 %share, i32 1
  %end.at = getelementptr %Team, ptr %team, i64 0, i32 12, i64 %share, i32 2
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

; Threads take turns to add their partial results to the whole.
define void @tensorlab_lock(ptr %run) {
entry:
  %team = call ptr @team(ptr %run)
  %lock.at = getelementptr %Team, ptr %team, i64 0, i32 11
  br label %try
try:
  %held = atomicrmw xchg ptr %lock.at, i64 1 acquire
  %free = icmp eq i64 %held, 0
  br i1 %free, label %done, label %wait
wait:
  call i32 @sched_yield()
  br label %try
done:
  ret void
}

define void @tensorlab_unlock(ptr %run) {
  %team = call ptr @team(ptr %run)
  %lock.at = getelementptr %Team, ptr %team, i64 0, i32 11
  store atomic i64 0, ptr %lock.at release, align 8
  ret void
}
