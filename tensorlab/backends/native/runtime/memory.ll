; Heap memory. The system takes a large block back when it is freed, and then faults on each page of the next one.
; So a pool keeps blocks of 64 KiB or more, rounded up to a power of two, to a total of 256 MiB. It has no lock that a
; fork could leave held.

; Right before each block: what `malloc` gave, and how many bytes the block holds.
%Header = type { ptr, i64 }

; For each power of two, 32 places for a block.
@pool = internal global [29 x [32 x ptr]] zeroinitializer
@tensorlab_pooled = global i64 0
@blocks.made = internal global i64 0

declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @madvise(ptr, i64, i32)
declare i64 @llvm.ctlz.i64(i64, i1)
declare ptr @llvm.ptrmask.p0.i64(ptr, i64)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

; The power of two that holds so many bytes, or 0 if the pool is not for them.
define internal i64 @power.for(i64 %bytes) {
  %last = sub i64 %bytes, 1
  %zeros = call i64 @llvm.ctlz.i64(i64 %last, i1 false)
  %power = sub i64 64, %zeros
  %above = sub i64 %power, 16
  %is.pooled = icmp ule i64 %above, 12
  %chosen = select i1 %is.pooled, i64 %power, i64 0
  ret i64 %chosen
}

define internal %Header @header(ptr %block) {
  %header.at = getelementptr %Header, ptr %block, i64 -1
  %header = load %Header, ptr %header.at
  ret %Header %header
}

; Blocks that all started at one offset in a page would compete for the same sets of the cache, so each is staggered.
define internal ptr @make(i64 %bytes) {
entry:
  %number = atomicrmw add ptr @blocks.made, i64 1 monotonic
  %is.small = icmp ule i64 %bytes, 32768
  %spread = mul i64 %number, 576
  %within.page = and i64 %spread, 4095
  %stagger = select i1 %is.small, i64 0, i64 %within.page
  %lead = add i64 %stagger, 80
  %total = add i64 %bytes, %lead
  %base = call ptr @malloc(i64 %total)
  %is.refused = icmp eq ptr %base, null
  br i1 %is.refused, label %none, label %label
none:
  ret ptr null
label:
  %past = getelementptr i8, ptr %base, i64 %lead
  %block = call ptr @llvm.ptrmask.p0.i64(ptr %past, i64 -64)
  %header.at = getelementptr %Header, ptr %block, i64 -1
  %with.base = insertvalue %Header zeroinitializer, ptr %base, 0
  %header = insertvalue %Header %with.base, i64 %bytes, 1
  store %Header %header, ptr %header.at
  %is.huge = icmp uge i64 %bytes, 4194304
  br i1 %is.huge, label %advise, label %done
advise:
  %page = call ptr @llvm.ptrmask.p0.i64(ptr %block, i64 -4096)
  call i32 @madvise(ptr %page, i64 %bytes, i32 14)  ; Linux's MADV_HUGEPAGE, which NumPy also asks for.
  br label %done
done:
  ret ptr %block
}

define internal void @destroy(ptr %block) {
  %header = call %Header @header(ptr %block)
  %base = extractvalue %Header %header, 0
  call void @free(ptr %base)
  ret void
}

; A block of this power from the pool, or null.
define internal ptr @withdraw(i64 %power) {
entry:
  br label %try
try:
  %at = phi i64 [ 0, %entry ], [ %next, %other ]
  %place = getelementptr [32 x ptr], ptr @pool, i64 %power, i64 %at
  %block = atomicrmw xchg ptr %place, ptr null acquire
  %is.empty = icmp eq ptr %block, null
  br i1 %is.empty, label %other, label %found
other:
  %next = add i64 %at, 1
  %is.last = icmp eq i64 %next, 32
  br i1 %is.last, label %done, label %try
found:
  %bytes = shl i64 1, %power
  atomicrmw sub ptr @tensorlab_pooled, i64 %bytes monotonic
  br label %done
done:
  ret ptr %block
}

; Memory that starts on a cache line, or null.
define ptr @tensorlab_take(i64 %bytes) {
entry:
  %power = call i64 @power.for(i64 %bytes)
  %is.pooled = icmp ne i64 %power, 0
  br i1 %is.pooled, label %look, label %new
look:
  %rounded = shl i64 1, %power
  %old = call ptr @withdraw(i64 %power)
  %is.missing = icmp eq ptr %old, null
  br i1 %is.missing, label %new, label %reuse
reuse:
  ret ptr %old
new:
  %size = phi i64 [ %bytes, %entry ], [ %rounded, %look ]
  %block = call ptr @make(i64 %size)
  ret ptr %block
}

; Frees the pool's blocks, the largest first, until it is within its limit.
define internal void @trim() {
entry:
  br label %test
test:
  %power = phi i64 [ 28, %entry ], [ %power, %drop ], [ %smaller, %lower ]
  %pooled = load atomic i64, ptr @tensorlab_pooled monotonic, align 8
  %is.within = icmp sle i64 %pooled, 268435456
  %is.through = icmp ult i64 %power, 16
  %stops = or i1 %is.within, %is.through
  br i1 %stops, label %done, label %look
look:
  %block = call ptr @withdraw(i64 %power)
  %is.missing = icmp eq ptr %block, null
  br i1 %is.missing, label %lower, label %drop
drop:
  call void @destroy(ptr %block)
  br label %test
lower:
  %smaller = sub i64 %power, 1
  br label %test
done:
  ret void
}

define internal void @give(ptr %block) {
entry:
  %header = call %Header @header(ptr %block)
  %bytes = extractvalue %Header %header, 1
  %power = call i64 @power.for(i64 %bytes)
  %is.pooled = icmp ne i64 %power, 0
  br i1 %is.pooled, label %make.room, label %drop
make.room:
  atomicrmw add ptr @tensorlab_pooled, i64 %bytes monotonic
  call void @trim()
  br label %try
try:
  %at = phi i64 [ 0, %make.room ], [ %next, %other ]
  %place = getelementptr [32 x ptr], ptr @pool, i64 %power, i64 %at
  %outcome = cmpxchg ptr %place, ptr null, ptr %block release monotonic
  %is.kept = extractvalue { ptr, i1 } %outcome, 1
  br i1 %is.kept, label %done, label %other
other:
  %next = add i64 %at, 1
  %is.last = icmp eq i64 %next, 32
  br i1 %is.last, label %full, label %try
full:
  atomicrmw sub ptr @tensorlab_pooled, i64 %bytes monotonic
  br label %drop
drop:
  call void @destroy(ptr %block)
  br label %done
done:
  ret void
}

; The memory of a local, or null. %holder has its block, which is reused while it is large enough.
define ptr @tensorlab_reserve(ptr %holder, i64 %bytes) {
entry:
  %old = load ptr, ptr %holder
  %is.first = icmp eq ptr %old, null
  br i1 %is.first, label %grow, label %measure
measure:
  %size.at = getelementptr %Header, ptr %old, i64 -1, i32 1
  %size = load i64, ptr %size.at
  %fits = icmp ule i64 %bytes, %size
  br i1 %fits, label %reuse, label %grow
reuse:
  ret ptr %old
grow:
  call void @tensorlab_free(ptr %holder)
  %new = call ptr @tensorlab_take(i64 %bytes)
  store ptr %new, ptr %holder
  ret ptr %new
}

define void @tensorlab_free(ptr %holder) {
entry:
  %block = load ptr, ptr %holder
  %is.none = icmp eq ptr %block, null
  br i1 %is.none, label %done, label %some
some:
  call void @give(ptr %block)
  store ptr null, ptr %holder
  br label %done
done:
  ret void
}
