// Go moves a goroutine's stack as it grows, and goroutines change threads.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

//go:noinline
func descend(depth int) int {
	var ballast [64]int
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	ballast[depth%64] = depth
	return descend(depth-1) + ballast[depth%64]
}

func main() {
	fmt.Println(`"ready"`)
	for routines := 0; ; {
		if _, err := fmt.Scan(&routines); err != nil {
			return
		}
		var group sync.WaitGroup
		sums := make([]int, routines)
		for i := range sums {
			group.Add(1)
			go func(sum *int) {
				defer group.Done()
				*sum = descend(199)
				runtime.GC()
			}(&sums[i])
		}
		group.Wait()
		fmt.Println(sums[routines-1])
	}
}
