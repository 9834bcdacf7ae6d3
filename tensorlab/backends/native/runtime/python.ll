; A direct call from Python, on NumPy arrays.
;
; Python handles a signal only on its main thread, and only when asked. So while that thread is in a long kernel, a
; timer rings the kernel's bell every 50 ms, and the thread then takes the GIL for a moment to ask.

;   0 the memory of each argument, and then of each result   1 how many are arguments
;   2 the calling thread   3 its state, while it does without the GIL
%Direct = type { ptr, i64, i64, ptr }

@bell = internal global i32 0, align 64
@is.timer.set = internal global i64 0, align 64
@timer = internal global %Crew zeroinitializer
@main.thread = internal global i64 0
; Where an array keeps the address of its elements, which is right after the header that every object has.
@data.offset = internal global i64 0

declare i64 @PyTuple_Size(ptr)
declare ptr @PyTuple_GetItem(ptr, i64)
declare ptr @PyBytes_FromString(ptr)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @PyErr_CheckSignals()
declare ptr @PyErr_Occurred()
declare i64 @PyThread_get_thread_ident()
declare ptr @PyCapsule_New(ptr, ptr, ptr)
declare ptr @PyCapsule_GetPointer(ptr, ptr)
declare i32 @usleep(i32)

; Comes before any call, and again in a forked child, which has none of its parent's threads.
define void @tensorlab_reset(i64 %processors, i64 %main.thread, i64 %data.offset) {
  store i64 %main.thread, ptr @main.thread
  store i64 %data.offset, ptr @data.offset
  store i64 0, ptr @is.timer.set
  call void @crew.reset(ptr @timer, ptr @ring, ptr null, i64 1)
  call void @teams.reset(i64 %processors)
  ret void
}

; Runs the kernel without the GIL. Gives the message of its failure, which may be empty, or null and an exception.
define ptr @tensorlab_call(ptr %kernel, ptr %arrays, i64 %arguments, i64 %is.long) {
entry:
  %run = alloca %Run
  %direct = alloca %Direct
  %count = call i64 @PyTuple_Size(ptr %arrays)
  %table = alloca ptr, i64 %count
  %offset = load i64, ptr @data.offset
  br label %next
next:
  %at = phi i64 [ 0, %entry ], [ %following, %gather ]
  %is.complete = icmp eq i64 %at, %count
  br i1 %is.complete, label %prepare, label %gather
gather:
  %array = call ptr @PyTuple_GetItem(ptr %arrays, i64 %at)
  %data.at = getelementptr i8, ptr %array, i64 %offset
  %data = load ptr, ptr %data.at
  %entry.at = getelementptr ptr, ptr %table, i64 %at
  store ptr %data, ptr %entry.at
  %following = add i64 %at, 1
  br label %next
prepare:
  %caller = call i64 @PyThread_get_thread_ident()
  %main = load i64, ptr @main.thread
  %is.main = icmp eq i64 %caller, %main
  %may.be.long = icmp ne i64 %is.long, 0
  %listens = and i1 %is.main, %may.be.long
  %bell = select i1 %listens, ptr @bell, ptr @silent
  call void @start(ptr %run, ptr null, ptr %bell, ptr %direct)
  %message = getelementptr %Run, ptr %run, i64 0, i32 5
  store i8 0, ptr %message
  br i1 %listens, label %wind, label %execute
wind:
  call void @set.timer()
  br label %execute
execute:
  %state = call ptr @PyEval_SaveThread()
  %with.table = insertvalue %Direct zeroinitializer, ptr %table, 0
  %with.arguments = insertvalue %Direct %with.table, i64 %arguments, 1
  %with.caller = insertvalue %Direct %with.arguments, i64 %caller, 2
  %filled = insertvalue %Direct %with.caller, ptr %state, 3
  store %Direct %filled, ptr %direct
  call void %kernel(ptr %run)
  call void @dismiss(ptr %run)
  call void @PyEval_RestoreThread(ptr %state)
  %exception = call ptr @PyErr_Occurred()
  %has.none = icmp eq ptr %exception, null
  br i1 %has.none, label %report, label %raise
report:
  %text = call ptr @PyBytes_FromString(ptr %message)
  ret ptr %text
raise:
  ret ptr null
}

define internal %Direct @direct.of(ptr %run) {
  %direct.at = getelementptr %Run, ptr %run, i64 0, i32 4
  %pointer = load ptr, ptr %direct.at
  %direct = load %Direct, ptr %pointer
  ret %Direct %direct
}

define internal ptr @python.buffer(ptr %run, i64 %is.result, i64 %number) {
  %direct = call %Direct @direct.of(ptr %run)
  %table = extractvalue %Direct %direct, 0
  %arguments = extractvalue %Direct %direct, 1
  %skipped = mul i64 %is.result, %arguments
  %at = add i64 %skipped, %number
  %data.at = getelementptr ptr, ptr %table, i64 %at
  %data = load ptr, ptr %data.at
  ret ptr %data
}

; A loop that hears the bell asks whether to give up. On the calling thread, this runs Python's signal handlers. If one
; raises, the run fails, and the bell rings on for the helpers.
define i1 @tensorlab_is_interrupted(ptr %run) {
entry:
  %direct = call %Direct @direct.of(ptr %run)
  %caller = extractvalue %Direct %direct, 2
  %state = extractvalue %Direct %direct, 3
  %this = call i64 @PyThread_get_thread_ident()
  %is.caller = icmp eq i64 %this, %caller
  br i1 %is.caller, label %enter, label %done
enter:
  call void @PyEval_RestoreThread(ptr %state)
  %exception = call ptr @PyErr_Occurred()
  %has.none = icmp eq ptr %exception, null
  br i1 %has.none, label %ask, label %leave
ask:
  %status = call i32 @PyErr_CheckSignals()
  %failed = call i64 @tensorlab_failed(ptr %run)
  %was.quiet = icmp eq i32 %status, 0
  %is.fine = icmp eq i64 %failed, 0
  %goes.on = and i1 %was.quiet, %is.fine
  br i1 %goes.on, label %resume, label %stop
resume:
  call void @set.timer()
  br label %leave
stop:
  call void @tensorlab_fail(ptr %run, ptr @silent, i64 0, i64 0)
  br label %leave
leave:
  call ptr @PyEval_SaveThread()
  br label %done
done:
  %outcome = call i64 @tensorlab_failed(ptr %run)
  %is.over = icmp ne i64 %outcome, 0
  ret i1 %is.over
}

; Calls that follow each other closely share one setting, and so cost no system call.
define internal void @set.timer() {
entry:
  %was.set = atomicrmw xchg ptr @is.timer.set, i64 1 seq_cst
  %is.new = icmp eq i64 %was.set, 0
  br i1 %is.new, label %set, label %done
set:
  store atomic i32 0, ptr @bell seq_cst, align 4
  call void @crew.post(ptr @timer)
  br label %done
done:
  ret void
}

define internal void @ring(ptr %unused) {
  call i32 @usleep(i32 50000)
  store atomic i32 1, ptr @bell seq_cst, align 4
  store atomic i64 0, ptr @is.timer.set seq_cst, align 8
  ret void
}

; An object that gives a block back to the pool when it goes.
define ptr @tensorlab_owner(ptr %block) {
  %owner = call ptr @PyCapsule_New(ptr %block, ptr null, ptr @disown)
  ret ptr %owner
}

define internal void @disown(ptr %owner) {
  %block = call ptr @PyCapsule_GetPointer(ptr %owner, ptr null)
  call void @give(ptr %block)
  ret void
}
